"""Which lines of a table are rows, and which cells they have."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from pointkit._io.columns import XYZ
from pointkit._io.layout import BLANK, NUMBER, Layout, cells_of, count_in, is_comment, matches

MOST_LINES_IN_A_CELL = 100
# How a spreadsheet labels a row that sums up others. A point may have a name of the second kind.
_TOTAL = "total|sum|summe|somme|suma|gesamt|average|mean"
_STATISTIC = "median|min|max|minimum|maximum|count|std|stdev|avg"
SUMMARY = re.compile(
    rf"\b(?:(?:grand |sub-?|overall )?({_TOTAL})s?|{_STATISTIC})\b[.:]?", re.IGNORECASE
)


class Rows:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.promised = layout, layout.promised
        self.doubt = ""  # about the last row. Between other rows, "Median" is a point's name.

    def of(self, lines: list[str], first_number: int) -> Iterator[tuple[int, list[str]]]:
        """Each row's line number and cells."""
        layout, at = self.layout, 0
        while at < len(lines):
            number, spanned = first_number + at, self._lines_of_a_row(lines, at)
            line, at = " ".join(lines[at : at + spanned]).replace("\n", ""), at + spanned
            if not self._is_a_row(number, line):
                continue
            cells = cells_of(line, layout.separator)
            if len(cells) != layout.width and line.count('"') % 2:
                cells = cells_of(line, layout.separator, quoting=False)
            is_long = any(cells[layout.width :]) and not layout.has_list
            if is_long or len(cells) < (len(layout.names) or layout.width):
                raise ValueError(
                    f"line {number} should have {layout.width} cells, but is {line!r:.200}"
                )
            yield number, cells[: layout.width] + [""] * (layout.width - len(cells))

    def _is_a_row(self, number: int, line: str) -> bool:
        heading = self.layout.heading
        if (
            not line.strip(BLANK)
            or line == heading[:-1]
            or is_comment(number, line, self.layout.names)
        ):
            return False
        if self.promised is not None and (count := count_in(line, heading)) is not None:
            self.promised += count  # a PTS file may hold several scans
            return False
        summary = SUMMARY.search(line) and next(
            filter(None, map(SUMMARY.fullmatch, self._words(line))), None
        )
        if summary and summary[1]:
            return False
        self.doubt = (
            (
                f"line {number} may be a point, or a statistic of the others; remove it, or give "
                f"it another name: {line!r:.200}"
            )
            if summary
            else ""
        )
        if summary and number == self.layout.first_line + 1:
            raise ValueError(self.doubt)
        return True

    def _words(self, line: str) -> list[str]:
        cells = cells_of(line, self.layout.separator, quoting=line.count('"') % 2 == 0)
        words = [*filterfalse(NUMBER.fullmatch, cells)]
        return words if self.layout.separator else [" ".join(words), *words[:1]]

    def _could_be_a_row(self, line: str) -> bool:
        cells = cells_of(line, self.layout.separator, quoting=False)
        is_as_wide = self.layout.separator is not None and len(cells) >= self.layout.width
        return matches(NUMBER, cells) + cells.count("") * is_as_wide >= (
            1 if is_as_wide else len(XYZ)
        )

    def _lines_of_a_row(self, lines: list[str], at: int) -> int:
        """A quoted cell may go on over several lines, unless two of them could be rows."""
        if lines[at].count('"') % 2 == 0 or lines[at].lstrip().startswith(("#", "//")):
            return 1
        rows = int(self._could_be_a_row(lines[at]))
        for more, line in enumerate(lines[at + 1 : at + MOST_LINES_IN_A_CELL], 2):
            if (rows := rows + self._could_be_a_row(line)) > 1:
                break
            if line.count('"') % 2:
                return more
        return 1
