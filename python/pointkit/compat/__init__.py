"""Drop-ins for the point operators of `pytorch3d`, `mmcv` and `openpcdet`. They need PyTorch."""
