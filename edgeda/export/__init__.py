"""The int8 graph, and the writers that spell it out."""
