"""Errors in a drop-in's own words."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from pointkit._errors import reword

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
                reword(
                    error,
                    name or (type(arguments[0]) if is_method else function).__name__,
                    own_names,
                )
                raise

        return renaming

    return decorate
