from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path

from pointkit._calls.arguments import size
from pointkit._calls.description import Array
from pointkit._io import arrays, meshes
from pointkit._io.columns import NORMAL, XYZ, side_by_side
from pointkit._io.damage import naming
from pointkit._io.las import read_las
from pointkit._io.pcd import read_pcd
from pointkit._io.ply import read_ply
from pointkit._io.stored import Stored
from pointkit._io.surface import sample_surface
from pointkit._io.text import read_text

TEXT_SUFFIXES = (".xyz", ".csv", ".txt", ".pts")
LAS_SUFFIXES = (".las", ".laz")
_READERS: dict[str, Callable[[Path], Stored]] = {
    ".ply": read_ply,
    ".pcd": read_pcd,
    **dict.fromkeys(LAS_SUFFIXES, read_las),
    ".npy": arrays.read_npy,
    ".obj": meshes.read_obj,
    ".off": meshes.read_off,
    ".stl": meshes.read_stl,
    **dict.fromkeys(TEXT_SUFFIXES, read_text),
}
SUFFIXES = (*_READERS, ".bin")
_MOST_BIN_COLUMNS = 4096
MOST_SAMPLES = 100_000_000


def open_stored(path: Path, bin_columns: int | None) -> Stored:
    """Call it, and use the result, under `naming`."""
    if bin_columns is not None and not 3 <= bin_columns <= _MOST_BIN_COLUMNS:
        raise ValueError(
            f"a .bin file has from 3 to {_MOST_BIN_COLUMNS} columns, not {bin_columns}"
        )
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ValueError(f"expected a file that ends in one of {', '.join(SUFFIXES)}")
    return arrays.read_bin(path, bin_columns) if suffix == ".bin" else _READERS[suffix](path)


def sampled(stored: Stored, samples: int, seed: int) -> Stored:
    """A mesh's surface. Any other file is left as it is."""
    if stored.faces is None or samples == 0:
        return stored
    drawn = sample_surface(side_by_side(stored.columns(XYZ)), stored.faces(), samples, seed)
    return Stored.named(zip(XYZ + NORMAL, drawn.T, strict=True))


def read_points(
    path: str | PathLike[str],
    *,
    fields: Sequence[str] = (),
    bin_columns: int | None = None,
    samples: int = 0,
    seed: int = 0,
) -> Array:
    """Read PLY, PCD, LAS, LAZ, NPY, OBJ, OFF, STL, KITTI .bin or text.

    Args:
        fields: further columns by name, such as `["intensity"]`, with the numbers that are stored.
            A packed `rgb` can also be asked for as `red`, `green` and `blue`.
        bin_columns: the float32 columns of a .bin file; by default 4, or 5 for .pcd.bin.
        samples: for a file with faces, how many points to draw evenly from its surface; 0 gives its
            vertices. Samples have the fields `nx`, `ny` and `nz`, the normal of their face.
        seed: of those draws.

    Returns:
        (N, 3 + len(fields)), with NaN rows kept. It is float32 only where the file stores float32.
    """
    name = "read_points"
    if isinstance(fields, str) or not all(isinstance(field, str) for field in fields):
        raise TypeError(f"{name}: fields must be a list of names, but is {fields!r}")
    columns = None if bin_columns is None else size(name, "bin_columns", bin_columns)
    samples, seed = size(name, "samples", samples), size(name, "seed", seed)
    if samples > MOST_SAMPLES:
        raise ValueError(f"{name}: samples must be at most {MOST_SAMPLES:,}, but is {samples:,}")
    with naming(Path(path)):
        stored = sampled(open_stored(Path(path), columns), samples, seed)
        return side_by_side(stored.columns([*XYZ, *fields]))
