"""Reads the demo's sweeps."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from pointkit._operator import Array


def read_scan(path: Path, bin_columns: int | None) -> Array:
    """Rows that start with x, y and z."""
    suffix = path.suffix.lower()
    if suffix not in (".bin", ".npy"):
        raise ValueError(f"{path}: expected a .bin or an .npy file")
    return _read_bin(path, bin_columns) if suffix == ".bin" else _read_npy(path)


def _read_bin(path: Path, given_columns: int | None) -> Array:
    usual_columns = 5 if path.name.lower().endswith(".pcd.bin") else 4
    columns = usual_columns if given_columns is None else given_columns
    if columns < 3:
        raise ValueError(f"--bin-columns must be at least 3, but is {columns}")
    advice = "give its number of columns with --bin-columns"
    size = path.stat().st_size
    if size % (4 * columns):
        raise ValueError(
            f"{path}: {size} bytes are not whole rows of {columns} float32 values; "
            f"if the file is complete, {advice}"
        )
    rows = np.fromfile(path, "<f4").reshape(-1, columns)
    # The file has no header, and its size can fit the wrong number of columns.
    if given_columns is None and columns == 4 and ((rows[:, 3] < 0) | (rows[:, 3] > 1)).any():
        raise ValueError(f"{path}: the fourth column is not KITTI's intensity of 0 to 1; {advice}")
    return rows


def _read_npy(path: Path) -> Array:
    try:
        # Mapped, so a header that promises more than the file holds allocates nothing.
        rows = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, TokenError) as error:
        raise ValueError(f"{path}: not a complete .npy file of numbers ({error})") from None
    if rows.ndim != 2 or rows.shape[1] < 3 or rows.dtype.kind not in "fiu":
        raise ValueError(
            f"{path}: expected numbers of shape (N, 3 or more), "
            f"but found {rows.dtype} of shape {rows.shape}"
        )
    return rows
