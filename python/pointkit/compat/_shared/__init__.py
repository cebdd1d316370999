"""What several drop-ins need. They never import each other."""
