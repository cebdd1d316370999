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
    folder: str, passed_over: list[str], prefix: str = "", above: tuple[str, ...] = ()
) -> Iterator[tuple[str, str]]:
    real = os.path.realpath(folder)
    if real in above:
        passed_over.append(f"{folder}: a link to a folder above it")
        return
    for entry in os.scandir(folder):
        stem, suffix = os.path.splitext(entry.name)
        if entry.name.startswith("."):
            passed_over.append(f"{entry.path}: hidden")
        elif entry.is_dir():
            yield from _clouds(entry.path, passed_over, f"{prefix}{entry.name}/", (*above, real))
        elif suffix.lower() not in SUFFIXES:
            passed_over.append(f"{entry.path}: not a format that pointkit reads")
        else:
            is_nuscenes = entry.name.lower().endswith(".pcd.bin")
            yield prefix + (stem[:-4] if is_nuscenes else stem), entry.path


def find_pairs(predictions: Path, truths: Path) -> tuple[list[Pair], list[str]]:
    """The pairs by name, and each file that is in none, with the reason.

    Either side of a pair may have no file, or several.
    """
    pairs: dict[str, Pair] = {}
    passed_over: list[str] = []
    for name, path in _clouds(str(predictions.absolute()), passed_over):
        pairs.setdefault(name, Pair(name, [], [])).predictions.append(path)
    for name, path in _clouds(str(truths.absolute()), passed_over):
        pairs.setdefault(name, Pair(name, [], [])).truths.append(path)
    for files in (side for pair in pairs.values() for side in (pair.predictions, pair.truths)):
        # A scan often lies beside the printable mesh that was made from it.
        if others := [path for path in files if not path.lower().endswith(".stl")]:
            passed_over += [f"{p}: {others[0]} has the same stem" for p in files if p not in others]
            files[:] = others
    return sorted(pairs.values()), sorted(set(passed_over))
