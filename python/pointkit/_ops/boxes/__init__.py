"""Turned boxes: their overlaps, and the points in them."""
