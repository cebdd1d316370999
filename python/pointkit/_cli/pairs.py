"""Which file of one folder goes with which of another."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pointkit._io.read import SUFFIXES


class Pair(NamedTuple):
    """Paths are strings, which take less memory and are quicker to send."""

    name: str  # the relative path, without its extension
    predictions: list[str]
    truths: list[str]

    @property
    def category(self) -> str:
        return self.name.partition("/")[0] if "/" in self.name else ""


def _clouds(
    folder: str, prefix: str = "", above: tuple[str, ...] = ()
) -> Iterator[tuple[str, str]]:
    real = os.path.realpath(folder)
    if real in above:  # a link in a circle
        return
    for entry in os.scandir(folder):
        stem, suffix = os.path.splitext(entry.name)
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _clouds(entry.path, f"{prefix}{entry.name}/", (*above, real))
        elif suffix.lower() in SUFFIXES:
            yield (
                prefix + (stem[:-4] if entry.name.lower().endswith(".pcd.bin") else stem),
                entry.path,
            )


def find_pairs(predictions: Path, truths: Path) -> list[Pair]:
    """Sorted by name. Either side of one may have no file, or several."""
    pairs: dict[str, Pair] = {}
    for name, path in _clouds(str(predictions.absolute())):
        pairs.setdefault(name, Pair(name, [], [])).predictions.append(path)
    for name, path in _clouds(str(truths.absolute())):
        pairs.setdefault(name, Pair(name, [], [])).truths.append(path)
    for files in (side for pair in pairs.values() for side in (pair.predictions, pair.truths)):
        if others := [path for path in files if not path.lower().endswith(".stl")]:
            files[:] = others  # as release 0.1.0 paired them, which read no STL
    return sorted(pairs.values())
