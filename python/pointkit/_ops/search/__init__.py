"""Nearest neighbours, Chamfer's distance and sampling, all on the spatial index."""
