"""Windows, labels and splits."""
