"""What a model makes of its source and its target, and the page that shows it."""
