"""Names for the columns of a table without a header: the user's, or those beyond doubt."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.columns import NORMAL, RGB, XYZ, plain

Names = Sequence[str]

_SKIP = "_"
_MOST_SHOWN = 16
_UNIT_TOLERANCE = 2e-3  # of a squared length, for normals that are printed with three decimals
_SINCE_1970 = 1e9  # seconds: no coordinate is as large


def checked_names(columns: Any) -> tuple[str, ...] | None:
    """The user's `columns`. One that is skipped gets no name."""
    if columns is None:
        return None
    names = columns.split(",") if isinstance(columns, str) else columns
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"columns must be a list of names, but is {columns!r:.200}")
    found = tuple("" if name.strip() == _SKIP else name.strip() for name in names)
    used = [name.lower() for name in found if name]
    if not set(XYZ) <= set(map(plain, used)) or len(set(used)) < len(used):
        raise ValueError(
            f"columns must name x, y and z, and nothing twice, but is {columns!r:.200}"
        )
    return found


def advice(count: int, first: Names = XYZ) -> str:
    names = [*first, *[_SKIP] * (count - len(first))]
    listed = ",".join(names[:_MOST_SHOWN]) + ",..." * (count > _MOST_SHOWN)
    return f'name its columns in their order, as in columns="{listed}" or --columns {listed}'


def may_be_transposed(rows: int, columns: int) -> bool:
    return rows > 0 and columns >= (
        16 if rows < len(XYZ) else 3 * rows if rows <= 32 else 16 * rows
    )


def _rises(column: Array) -> bool:
    steps = np.diff(column.astype(float))
    return bool(
        (steps >= 0).all()
        and (2 * (steps > 0).sum() > len(steps) or column[0] > _SINCE_1970)
        and len(steps)
    )


def _check_axes(columns: Sequence[Array]) -> None:
    """The first of four or more columns may be a point's number, a label or a time."""
    first, second, third = (column[np.isfinite(column)] for column in columns[:3])
    if len(columns) == len(XYZ) or not any(np.isfinite(c).any() for c in columns[3:]):
        return
    if not (len(first) and len(second) and len(third)):
        raise ValueError(
            "one of its first three columns is empty, or not numbers; "
            f"{advice(len(columns), [_SKIP, *XYZ])}"
        )
    is_whole, *others_are = ((c % 1 == 0).mean() > 0.9 for c in (first, second, third))
    has_later_axes = len(columns) > 4 and all((c % 1 > 0).any() for c in columns[2:5])
    if is_whole and len(first) >= 10 and len(np.unique(first)) == len(first):
        doubt = "counts the rows"
    elif is_whole and len(first) > 1 and (has_later_axes or not any(others_are)):
        doubt = "has whole numbers, unlike three after it, and may number the points"
    elif _rises(first) and (first[0] > _SINCE_1970 or (len(first) >= 10 and not _rises(third))):
        doubt = "rises, and may be a time"
    else:
        return
    raise ValueError(f"its first column {doubt}; {advice(len(columns), [_SKIP, *XYZ])}")


def _colours_at(columns: Sequence[Array]) -> list[int]:
    """Three whole numbers up to 255, with no fourth beside them that could be one of the three."""
    is_byte = [False] * len(XYZ)
    is_byte += [bool(((c >= 0) & (c <= 255) & (c % 1 == 0)).all()) for c in columns[3:]] + [False]
    return [
        at
        for at in range(3, len(columns) - 2)
        if is_byte[at - 1 : at + 4] == [False, True, True, True, False]
        and any((column > 1).any() for column in columns[at : at + 3])
        # A return's number, and how many its pulse has, look like that too.
        and not (
            (columns[at] >= 1)
            & (columns[at] <= columns[at + 1])
            & (columns[at + 1] < 16)
            & (columns[at] < 8)
        ).all()
    ]


def _normals_at(columns: Sequence[Array]) -> list[int]:
    """Unit vectors. Without a negative part they could be colours."""
    return [
        at
        for at in range(3, len(columns) - 2)
        if all((np.abs(column) <= 1 + _UNIT_TOLERANCE).all() for column in columns[at : at + 3])
        and (np.abs(sum(c * c for c in columns[at : at + 3]) - 1) < _UNIT_TOLERANCE).all()
        and any((column < 0).any() for column in columns[at : at + 3])
    ]


def names_by_values(columns: Sequence[Array]) -> list[str]:
    """x, y and z, and then `column4` and so on, unless the values allow only one reading."""
    if may_be_transposed(len(columns[0]), len(columns)):
        raise ValueError(
            f"its shape is {len(columns[0]), len(columns)}, so each row may be an axis; transpose "
            f"it, or {advice(len(columns[0]))}"
        )
    names = [*XYZ, *(f"column{n + 1}" for n in range(3, len(columns)))]
    with np.errstate(invalid="ignore", over="ignore"):
        _check_axes(columns)
        for meaning, found in ((RGB, _colours_at(columns)), (NORMAL, _normals_at(columns))):
            if len(found) == 1:
                names[found[0] : found[0] + 3] = meaning
    return names


def with_names(columns: Array, given: Names | None) -> list[tuple[str, Array]]:
    if given is None:
        return [*zip(names_by_values(columns), columns, strict=True)]
    rows = len(columns[0])
    if len(given) == rows != len(columns) and may_be_transposed(rows, len(columns)):
        columns = np.stack(columns, axis=1)
    if len(given) != len(columns):
        raise ValueError(
            f"columns has {len(given)} names, but the file has {len(columns)} columns; "
            f"{_SKIP} skips one"
        )
    return [*zip(given, columns, strict=True)]
