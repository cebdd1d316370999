"""Sparse convolution: maps between sites, and the products along them."""
