"""What the commands that read and write files share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.write import refuse_protected

# What a command reports in one line. Anything else is a fault of ours.
EXPECTED_ERRORS = (OSError, ValueError, MemoryError, ModuleNotFoundError)


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines()) or type(error).__name__


def printable(text: str) -> str:
    """A file's name can be any bytes."""
    return text.encode(errors="backslashreplace").decode()


def check_has_points(points: Array) -> None:
    if not any(np.isfinite(rows).all(axis=1).any() for rows in (points[:1], points)):
        raise ValueError("the file holds no finite points")


def described(count: int, what: str, dropped: int) -> str:
    return f"{count:,} {what}" + (f"; {dropped:,} left out as not finite" if dropped else "")


def check_output(path: Path, inputs: Iterable[Path], suffix: str = "") -> None:
    """Before the work, so that none is wasted."""
    if suffix and path.suffix.lower() != suffix:
        raise ValueError(f"{path}: expected a file that ends in {suffix}")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {path.parent}")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path}: this is also an input; write to another file")
    refuse_protected(path)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
