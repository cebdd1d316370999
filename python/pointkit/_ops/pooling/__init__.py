"""Pooling of dense volumes."""
