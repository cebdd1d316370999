"""Errors in a call's arguments: the built-in kinds, with `operator` and `argument` as fields."""

from collections.abc import Mapping
from typing import Any


def error(kind: type[Exception], operator: str, *parts: str) -> Exception:
    """`parts` are the message after the operator's name: text and arguments' names, by turns."""
    return _worded(kind(), operator, parts)


def argument_error(kind: type[Exception], operator: str, argument: str, reason: str) -> Exception:
    return error(kind, operator, "", argument, f" {reason}")


def reword(raised: Any, operator: str, names: Mapping[str, str]) -> None:
    """Make it an error of the function that called ours, whose arguments may have other names."""
    if parts := list(getattr(raised, "_parts", ())):
        parts[1::2] = [names.get(name, name) for name in parts[1::2]]
        _worded(raised, operator, tuple(parts))


def _worded(made: Exception, operator: str, parts: tuple[str, ...]) -> Exception:
    made.args = ("".join((f"{operator}: " if operator else "", *parts)),)
    vars(made).update(operator=operator, argument=(*parts, None)[1], _parts=parts)
    return made
