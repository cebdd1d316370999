"""Point-cloud files."""
