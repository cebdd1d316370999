"""Sparse entries and voxels: finding equal keys, and merging their values."""
