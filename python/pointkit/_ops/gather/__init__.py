"""Features gathered by index."""
