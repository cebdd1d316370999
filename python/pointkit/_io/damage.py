"""Errors for a file that is cut off or corrupt."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error!s:.1000}") from None
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise
        raise MemoryError(f"{path}: there is not enough memory for it") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """A library meets a damaged file with whatever error its next line raises."""
    try:
        yield
    except (OSError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in lazrs is no Exception
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"not a complete {kind} ({reason})") from None


def count_of(word: str, what: str) -> int:
    if not (word.isascii() and word.removeprefix("+").isdecimal() and len(word) < 40):
        raise ValueError(f"its header has {word!r:.50} for {what}, which is not a count")
    return int(word)


def check_count(found: int, promised: int, what: str = "points") -> None:
    if found != promised:
        raise ValueError(f"its header promises {promised:,} {what}, but it holds {found:,}")


def spare_rows(rest: bytes, row_size: int) -> int:
    """In what follows a binary body. Writers pad with zeros, or end with a new line."""
    return -(-len(rest) // row_size) if row_size and rest.strip(b"\0\r\n\x1a ") else 0
