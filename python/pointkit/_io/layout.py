"""Finds the header, first row and separator of a table as people save it."""

import csv
import re
from collections.abc import Iterable
from typing import NamedTuple

from pointkit._io.columns import NORMAL, RGB, XYZ, plain
from pointkit._io.numbers import NOT_FINITE
from pointkit._io.unnamed import Names, advice

MOST_TITLE_LINES = 100
BLANK = ' \t\n,;|"\ufeff\x1a'
_SEPARATORS = (";", "\t", "|", ",", None)  # the last is any white space
_SPREADSHEET_ERROR = r"#N/A|#[A-Z/0]+[!?]|#{3,}(?=[,;|\t][-+.\d#])"
_COMMENT = re.compile(rf"\s*(?!{_SPREADSHEET_ERROR})(//|#)")
NUMBER = re.compile(
    rf"[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|infinity|{NOT_FINITE})", re.I | re.ASCII
)
# What stands where a number belongs: one with its thousands set off, or a mark for a missing one.
_VALUE = re.compile(
    rf"{NUMBER.pattern}|[-+]?\d+([\s'.,]\d+)+|n/?a|null|none|[-?]|#+|{_SPREADSHEET_ERROR}", re.I
)
_NO_NAME = re.compile(r"^[A-Za-z ]{1,30}: |\([^()]*\)|\[[^][]*]")  # "Columns: x y z", and units
_UNIT = re.compile(r"(?<=\b[xyzXYZ])_(?i:[cm]?m|ft|coord\w*)\b")
_AXIS = re.compile(r"(?:.*[._ ])?([xyz])")  # as in pos_x
_LIST = re.compile(r"\b\w+\[]")  # COLMAP ends its rows with a TRACK[] of any length
_PROSE = re.compile(r"(#|//)[A-Za-z\s]+")
_NO_AXES = {"intensity", "id", "index", "time", "timestamp", "range", "azimuth"}
_COLUMN_WORDS = {*XYZ, *NORMAL, *RGB, *_NO_AXES, "lat", "lon"}


class Layout(NamedTuple):
    first_line: int  # counted from 0
    separator: str | None
    width: int
    heading: str  # the line of the header
    names: Names  # none without a header, or names from the user
    has_list: bool  # any cells may follow the named ones
    promised: int | None  # by a count line


def cells_of(line: str, separator: str | None, quoting: bool = True) -> list[str]:
    if not (quoting and '"' in line):
        return [*map(str.strip, line.split(separator))]
    lines = [line.rstrip("\n") if separator else " ".join(line.split())]
    reader = csv.reader(lines, delimiter=separator or " ", skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def matches(pattern: re.Pattern[str], cells: Iterable[str]) -> int:
    return sum(bool(pattern.fullmatch(cell)) for cell in cells)


def count_in(line: str, heading: str) -> int | None:
    """A line with only the number of rows. Under a header, pandas' "0,,," is a row."""
    bare = line.strip(BLANK)
    is_row = heading and not _COMMENT.match(heading) and bare != line.strip(" \n")
    return int(bare) if bare.isdecimal() and len(bare) < 99 and not is_row else None


def is_comment(number: int, line: str, header: Names) -> bool:
    may_be_cell = header and plain(header[0]) not in XYZ and re.match(r"#\w", line)
    if may_be_cell and matches(NUMBER, re.split(r"[\s,;|]+", line)) >= len(XYZ):
        raise ValueError(
            f"line {number} may be a comment, or a row whose {header[0]!r} starts with #; put "
            "that cell in quotes, or a space after the # of a comment"
        )
    return bool(_COMMENT.match(line))


def _separator(line: str, heading: str) -> str | None:
    def found(pattern: re.Pattern[str], separator: str | None) -> int:
        cells = cells_of(line, separator, quoting=line.count('"') % 2 == 0)
        if separator and separator in heading:  # only then is an empty cell a missing value
            return matches(pattern, cells) + cells.count("")
        return 0 if separator == "\t" and "" in cells else matches(pattern, cells)

    for separator in ";\t|":  # at spaces or commas, a cell such as 1 234,5 would fall apart
        if found(_VALUE, separator) >= len(XYZ):
            return separator
    return max(_SEPARATORS, key=lambda s: (found(NUMBER, s), s is None or s in line))


def _names(line: str) -> list[str]:
    bare = _NO_NAME.sub("", _LIST.split(line)[0].lstrip("#/% ")).rstrip(BLANK.replace('"', ""))
    names = cells_of(bare, next(s for s in _SEPARATORS if s is None or s in bare)) if bare else []
    return names if set(XYZ) <= set(map(plain, names)) else [_UNIT.sub("", name) for name in names]


def _is_row(
    cells: list[str], separator: str | None, header: Names, given: Names | None, next_line: str
) -> bool:
    axes = [cell for cell, name in zip(cells, given or header, strict=False) if plain(name) in XYZ]
    if header:
        return matches(NUMBER, cells) + matches(_VALUE, axes) > 0
    if len(cells) > len(XYZ) and cells == ["", *map(str, range(len(cells) - 1))]:
        return False  # pandas' header, with its index
    if matches(NUMBER, axes) > 1 and matches(_VALUE, axes) + axes.count("") == len(XYZ):
        return True
    if matches(NUMBER, cells) >= len(XYZ) and len(cells) == len(cells_of(next_line, separator)):
        return True
    values = matches(_VALUE, cells)
    is_title = separator is None and values < len(XYZ) and not matches(_VALUE, cells[:1])
    return matches(NUMBER, cells[:3]) == 3 or (2 * values > sum(map(bool, cells)) and not is_title)


def find_layout(lines: list[str], given: Names | None) -> Layout:
    """From the first lines. A file without rows has no width."""
    header: Names = []
    heading, above, has_title, promised = "", "", False, None
    filled = [(at, line) for at, line in enumerate(lines) if line.strip(BLANK)]
    for (at, line), (_, next_line) in zip(filled, [*filled[1:], *filled[-1:]], strict=True):
        if set(XYZ) <= set(map(plain, names := _names(line))):
            header, heading = names, line
        elif line.lower().startswith("ncols "):
            raise ValueError("it is an ESRI grid of heights, and not a table of points")
        elif (count := count_in(line, heading)) is not None:
            promised = count
        elif is_comment(at + 1, line, header):
            above = line
        else:
            separator = _separator(line, heading)
            cells = cells_of(line, separator, quoting=line.count('"') % 2 == 0)
            if _is_row(cells, separator, header, given, next_line):
                has_list = bool(_LIST.search(heading))
                cells = cells[: len(given or header)] if has_list else cells
                layout = Layout(at, separator, len(cells), heading, header, has_list, promised)
                _check_row(layout, line, cells, next_line)
                return layout._replace(names=_column_names(layout, cells, above, given))
            above, has_title = line, True
    if (has_title and not header) or len(filled) > MOST_TITLE_LINES:
        raise ValueError(f"no row of numbers follows within {MOST_TITLE_LINES} lines of its start")
    return Layout(len(lines), None, 0, heading, (), False, promised)


def _check_row(layout: Layout, line: str, cells: list[str], next_line: str) -> None:
    if len(cells) < len(XYZ):
        fault = f"has {len(cells)} columns, but a point needs x, y and z"
    elif layout.names:
        return
    elif layout.separator == "," and re.search(r"\d,\d+,\s", line):
        fault = "may have commas both between and within numbers; use decimal points"
    elif cells == [*map(str, range(len(cells)))] and "." in next_line:
        fault = "may be a point, or the column numbers that pandas writes; put a header such as "
        fault += "x,y,z above it, or in its place"
    else:
        return
    raise ValueError(f"line {layout.first_line + 1} {fault}")


def _column_names(layout: Layout, cells: list[str], above: str, given: Names | None) -> Names:
    """The user's, or the header's. What may be a header, but is not understood, is refused."""
    used = len(cells) - next(n for n, cell in enumerate([*cells[::-1], "x"]) if cell)
    if given:
        return given if used <= len(given) <= len(cells) else ()
    words = [plain(name) for name in layout.names or _names(above)]
    axes = tuple(word for word in words if word in XYZ)
    places = [found[1] if (found := _AXIS.fullmatch(word)) else "_" for word in words]
    if not layout.names:
        is_header = len(words) == used and not re.search(r"\s\d", above)
        is_header &= (layout.separator or "\0") in above or not _COLUMN_WORDS.isdisjoint(words)
        has_moved_axis = any(
            axis != own for axis, own in zip(places, XYZ, strict=False) if axis != "_"
        )
        if not (is_header and (used > len(XYZ) or has_moved_axis or _NO_AXES & {*words})):
            return ()
        fault = f"its header must name x, y and z, but is {above.strip()!r:.200}"
    elif used == len(XYZ) and len(words) > len(cells) + 1 and axes == XYZ:
        return ()  # a sentence, such as "Columns are x y z in metres"
    elif not used <= len(words) <= len(cells):
        fault = f"the header has {len(words)} columns, but line {layout.first_line + 1} has {used}"
    elif (
        _PROSE.fullmatch(layout.heading)
        and _COLUMN_WORDS.isdisjoint(words[:2])
        and matches(NUMBER, cells[:2]) == 2
    ):
        fault = f"the comment {layout.heading.strip()!r:.200} may be its header"
    else:
        return layout.names
    if sorted(filter(str.isalpha, places)) == ["x", "y"] and places[-1] == "_":
        places[max(map(places.index, "xy")) + 1] = "z"
    is_known = sorted(filter(str.isalpha, places)) == [*XYZ] and used - 1 <= len(places) <= used
    example = ["_"] * (used - len(places)) + places if is_known else XYZ  # R names no first column
    raise ValueError(f"{fault}; {advice(used, example)}")
