"""Checks of the arguments that are not arrays. The C++ front checks the arrays."""

import operator
from typing import Any

import numpy as np


def size(function: str, name: str, value: Any, limit: int = 2**63 - 1) -> int:
    """A whole number from 0 up."""
    if type(value) is not int:
        is_array = getattr(value, "ndim", 0) > 0
        if isinstance(value, bool) or is_array or not hasattr(value, "__index__"):
            raise TypeError(f"{function}: {name} must be an int, but is {type(value).__name__}")
        value = operator.index(value)
    if not 0 <= value <= limit:
        problem = "not be negative" if value < 0 else f"be at most {limit}"
        raise ValueError(f"{function}: {name} must {problem}, but is {value}")
    return value  # type: ignore[no-any-return]


def index_dtype_name(function: str, name: str, dtype: Any) -> str:
    """The name of int32 or int64, however that was given."""
    if dtype is np.int64:
        return "int64"
    if dtype is np.int32:
        return "int32"
    label = np.dtype(dtype).name if isinstance(dtype, type) else str(dtype)
    if label not in ("int32", "int64"):
        raise TypeError(f"{function}: {name} must be int32 or int64, but is {label}")
    return label


def choice(function: str, name: str, value: Any, choices: tuple[str, ...]) -> int:
    """The place of `value` among `choices`, which are in the order of a C++ enum."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{function}: {name} must be one of {listed}, but is {value!r}")
    return choices.index(value)


def flag(function: str, name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{function}: {name} must be True or False, but is {value!r}")
    return bool(value)


def index_check(function: str, check_indices: Any) -> bool | None:
    return None if check_indices is None else flag(function, "check_indices", check_indices)
