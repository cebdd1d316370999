"""Checks of the arguments that are not arrays. The C++ front checks the arrays."""

import operator
import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

_FLAT = (str, bytes, range, memoryview)
_MOST_AXES = 64  # NumPy's; a list may hold itself


def size(function: str, name: str, value: Any) -> Any:
    # operator.index would freeze a size that PyTorch is tracing. torch.compile shows one as an int.
    is_int = isinstance(value, int) and not isinstance(value, bool)
    if not is_int and type(value).__name__ == "SymInt":
        return value
    try:
        whole = value if is_int else operator.index(value)
    except TypeError:
        raise TypeError(
            f"{function}: {name} must be an int, but is {type(value).__name__}"
        ) from None
    if whole < 0:
        raise ValueError(f"{function}: {name} must not be negative, but is {whole}")
    # torch.compile knows no upper bound of a size that depends on the data.
    if not _is_traced() and whole >= 2**63:
        raise ValueError(
            f"{function}: {name} must be below 2**63, but has {whole.bit_length()} bits"
        )
    return whole


def _is_traced() -> bool:
    # Calls on arrays work beside any torch: an old one, or one that is still being imported.
    if "torch._dynamo" not in sys.modules:
        return False
    compiler = getattr(sys.modules["torch"], "compiler", None)
    return compiler is not None and hasattr(compiler, "is_compiling") and compiler.is_compiling()


def index_dtype_name(function: str, name: str, dtype: Any) -> str:
    """The name of int32 or int64, however that was given."""
    if dtype is np.int64:
        return "int64"
    if dtype is np.int32:
        return "int32"
    label = str(dtype).removeprefix("torch.")
    if label in ("int32", "int64"):
        return label
    try:
        label = np.dtype(dtype).name
    except (TypeError, ValueError):
        label = repr(dtype)
    if label not in ("int32", "int64"):
        raise TypeError(f"{function}: {name} must be int32 or int64, but is {label}")
    return label


def choice(function: str, name: str, value: Any, choices: tuple[str, ...]) -> int:
    """The place of `value` among `choices`. Exported programs hold it, so new choices go last."""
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


def norm_order(function: str, norm: Any) -> int:
    if not isinstance(norm, (int, np.integer)) or norm not in (1, 2):
        raise ValueError(f"{function}: norm must be 1 or 2, but is {norm!r}")
    return 1 if norm == 1 else 2


def number(function: str, name: str, value: Any) -> float:
    if not isinstance(value, (float, int, np.floating, np.integer)):
        raise TypeError(f"{function}: {name} must be a number, but is {type(value).__name__}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{function}: {name} is too large for a float") from None


def refuse_masked(function: str, name: str, value: Any) -> None:
    """NumPy and PyTorch would drop the mask, and take what is under it for data."""
    if "numpy.ma" in sys.modules and _holds_mask(value):
        raise TypeError(
            f"{function}: {name} is a masked array, or holds one; fill or compress it first"
        )


def _holds_mask(value: Any) -> bool:
    """A level of a nested list at a time, and by type, since there can be millions of items."""
    level = [value]
    for _ in range(_MOST_AXES):
        kinds = set(map(type, level))
        if any(hasattr(kind, "filled") for kind in kinds):  # Astropy's masked arrays too
            return True
        nested = {
            kind for kind in kinds if issubclass(kind, Sequence) and not issubclass(kind, _FLAT)
        }
        if not nested:
            break
        level = list(chain.from_iterable(item for item in level if type(item) in nested))
    return False


def is_sequence(value: Any) -> bool:
    if isinstance(value, (tuple, list, int)):  # all that PyTorch 2.4 can trace here
        return not isinstance(value, int)
    return getattr(value, "ndim", 0) == 1


def numbers(function: str, name: str, value: Any, count: int, expected: str) -> list[float]:
    if not is_sequence(value) or len(value) != count:
        raise ValueError(f"{function}: {name} must be {expected}, but is {value!r:.80}")
    listed = value if isinstance(value, (tuple, list)) else value.tolist()
    return [number(function, name, item) for item in listed]


def per_axis(function: str, name: str, value: Any) -> list[float]:
    """One number for x, y and z, or one for each."""
    if not isinstance(value, (float, int, list, tuple)) and hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float) or not is_sequence(value):
        return [number(function, name, value)] * 3
    return numbers(function, name, value, 3, "a number or three")


def optional_size(function: str, name: str, value: Any) -> Any:
    return None if value is None else size(function, name, value)


def sizes(function: str, name: str, value: Any, count: int) -> list[Any]:
    """One size for all of `count` axes, or one for each."""
    if not is_sequence(value):
        return [size(function, name, value)] * count
    if len(value) != count:
        raise ValueError(f"{function}: {name} must be one int or {count}, but is {value!r:.80}")
    return [size(function, name, item) for item in value]
