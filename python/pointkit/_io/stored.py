"""What every reader returns. The parts that take time are read only when they are asked for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.colours import with_channels
from pointkit._io.columns import XYZ, has, places, plain
from pointkit._io.unnamed import advice


class Polygons(NamedTuple):
    sizes: Array
    corners: Array  # rows of the vertices, one polygon after the other


def places_of_runs(starts: Array, sizes: Array, step: int = 1) -> Array:
    """For each start in turn, as many places as its size, `step` apart."""
    return (starts - (sizes.cumsum() - sizes) * step).repeat(sizes) + step * np.arange(sizes.sum())


class Survey(NamedTuple):
    """What the coordinates and times of a LAS file refer to."""

    projection: Sequence[Any] = ()  # its records
    needs_old_format: bool = False  # the point formats of LAS 1.4 allow no GeoTIFF keys
    gps_time_type: int = 0


class Stored(NamedTuple):
    names: Sequence[str]
    # The columns at these places, each in its own type. A text without rows has any column.
    load: Callable[[list[int]], list[Array]] | None
    faces: Callable[[], Polygons] | None = None
    survey: Callable[[], Survey] = Survey
    is_table: bool = False  # its columns have no types of their own, and the user may name them
    faults: Mapping[int, str] = {}  # why the column at a place cannot be read

    @classmethod
    def named(
        cls, columns: Iterable[tuple[str, Array]], faces: Callable[[], Polygons] | None = None
    ) -> "Stored":
        found = with_channels(columns)
        return cls([name for name, _ in found], lambda at: [found[n][1] for n in at], faces)

    @classmethod
    def table(cls, columns: Iterable[tuple[str, Array]]) -> "Stored":
        return cls.named(columns)._replace(is_table=True)

    @classmethod
    def mesh(cls, vertices: Array, faces: Callable[[], Polygons] | None) -> "Stored":
        return cls.named(zip(XYZ, vertices.T, strict=True), faces)

    def columns(self, wanted: Sequence[str]) -> list[Array]:
        if self.load is None:
            return [np.empty(0)] * len(wanted)
        if self.is_table and (missing := [name for name in wanted if not has(self.names, name)]):
            spare = iter(missing)
            example = [n if plain(n) in XYZ else next(spare, "_") for n in self.names]
            raise ValueError(
                f"nothing says that one of {', '.join(filter(None, self.names)):.300} is "
                f"{missing[0]!r}; if one is, {advice(len(example), example)}"
            )
        chosen = places(self.names, wanted)
        for at in (at for at in chosen if at in self.faults):
            raise ValueError(f"its column {self.names[at]!r} cannot be read: {self.faults[at]}")
        columns = self.load(chosen)
        for name, column in zip(wanted, columns, strict=True):
            if column.ndim != 1 or column.dtype.kind not in "biuf":
                raise ValueError(f"its column {name!r} does not have one number for each point")
        return columns
