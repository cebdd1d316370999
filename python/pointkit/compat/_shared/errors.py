"""Errors in a drop-in's own words."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def speaks_as(
    name: str = "", /, **own_names: str
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Rewrite the errors of the pointkit functions that a drop-in calls.

    Args:
        name: the drop-in's; by default that of the function, or of a method's object's class.
        own_names: for each of pointkit's arguments, the drop-in's.
    """

    def decorate(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        is_method = "." in function.__qualname__

        @wraps(function)
        def renaming(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
            try:
                return function(*arguments, **options)
            except (IndexError, MemoryError, TypeError, ValueError) as error:
                found = re.fullmatch(r"(\w+): (.*)", str(error), re.DOTALL)
                # The drop-in's own errors use its words already.
                if found and _comes_from_below(error, function):
                    text = re.sub(r"\w+", lambda word: own_names.get(word[0], word[0]), found[2])
                    speaker = name or (type(arguments[0]) if is_method else function).__name__
                    error.args = (f"{speaker}: {text}",)
                raise

        return renaming

    return decorate


def _comes_from_below(error: BaseException, function: Callable[..., object]) -> bool:
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    return last is not None and last.tb_frame.f_code is not function.__code__
