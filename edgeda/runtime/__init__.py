"""Running, scoring and timing exported files. Nothing here needs torch."""
