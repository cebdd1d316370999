"""Errors for a file that is cut off or corrupt."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """A library meets a damaged file with whatever error its next line raises."""
    try:
        yield
    except (OSError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in lazrs is no Exception
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise ValueError(f"not a complete {kind} ({reason})") from None


def check_count(found: int, promised: int, what: str = "points") -> None:
    if found != promised:
        raise ValueError(f"its header promises {promised:,} {what}, but it holds {found:,}")
