"""Files that are one array: KITTI's .bin, and NumPy's."""

from pathlib import Path

import numpy as np

from pointkit._io.columns import check_not_transposed, check_width
from pointkit._io.damage import parsing
from pointkit._io.stored import Stored


def read_bin(path: Path, given_columns: int | None) -> Stored:
    columns = given_columns or (5 if path.name.lower().endswith(".pcd.bin") else 4)
    advice = "give its number of columns with --bin-columns, or bin_columns in Python"
    size = path.stat().st_size
    if size % (4 * columns):
        raise ValueError(
            f"{size} bytes are not whole rows of {columns} float32 values; if the file is "
            f"complete, {advice}"
        )
    rows = np.fromfile(path, "<f4").reshape(-1, columns)
    # The file has no header, and its size can fit the wrong number of columns.
    if given_columns is None and columns == 4 and ((rows[:, 3] < 0) | (rows[:, 3] > 1)).any():
        raise ValueError(f"the fourth column is not KITTI's intensity of 0 to 1; {advice}")
    return Stored.unnamed(rows)


def read_npy(path: Path) -> Stored:
    with parsing(".npy file of numbers"):
        # Mapped, so a header that promises more than the file holds allocates nothing.
        rows = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    if rows.dtype.names and rows.ndim == 1:
        return Stored.named((name, rows[name]) for name in rows.dtype.names)
    if rows.ndim != 2 or rows.shape[1] < 3:
        raise ValueError(f"expected shape (N, 3 or more), but found shape {rows.shape}")
    check_not_transposed(*rows.shape)
    check_width(rows.shape[1])
    return Stored.unnamed(rows)
