from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from pointkit._calls.arguments import size
from pointkit._calls.description import Array
from pointkit._io import formats
from pointkit._io.columns import XYZ, Cloud
from pointkit._io.ply import read_ply
from pointkit._io.text import read_text

TEXT_SUFFIXES = (".xyz", ".csv", ".txt", ".pts")
_READERS: dict[str, Callable[[Path, Sequence[str]], Cloud]] = {
    ".ply": read_ply,
    ".pcd": formats.read_pcd,
    ".las": formats.read_las,
    ".laz": formats.read_las,
    ".npy": formats.read_npy,
    ".obj": formats.read_obj,
    ".off": formats.read_off,
    **dict.fromkeys(TEXT_SUFFIXES, read_text),
}
SUFFIXES = (*_READERS, ".bin")
_MOST_BIN_COLUMNS = 4096


def read_cloud(path: Path, fields: Sequence[str] = (), bin_columns: int | None = None) -> Cloud:
    if isinstance(fields, str) or not all(isinstance(name, str) for name in fields):
        raise TypeError(f"read_points: fields must be a list of names, but is {fields!r}")
    if (
        bin_columns is not None
        and not 3 <= size("read_points", "bin_columns", bin_columns) <= _MOST_BIN_COLUMNS
    ):
        raise ValueError(
            f"a .bin file has from 3 to {_MOST_BIN_COLUMNS} columns, not {bin_columns}"
        )
    suffix, wanted = path.suffix.lower(), [*XYZ, *fields]
    try:
        if suffix not in SUFFIXES:
            raise ValueError(f"expected a file that ends in one of {', '.join(SUFFIXES)}")
        if suffix == ".bin":
            return formats.read_bin(path, wanted, bin_columns)
        return _READERS[suffix](path, wanted)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_points(
    path: str | PathLike[str], *, fields: Sequence[str] = (), bin_columns: int | None = None
) -> Array:
    """Read PLY, PCD, LAS, LAZ, NPY, OBJ, OFF, KITTI .bin or text. A mesh gives its vertices.

    Args:
        fields: further columns by name, such as `["intensity"]`.
        bin_columns: the float32 columns of a .bin file; by default 4, or 5 for .pcd.bin.

    Returns:
        (N, 3 + len(fields)), with NaN rows kept. It is float32 only where the file stores float32.
    """
    return read_cloud(Path(path), fields, bin_columns).points
