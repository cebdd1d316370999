"""Colours as PCL packs them: 0xAARRGGBB in the bits of one 32-bit field, which may be a float."""

from collections.abc import Iterable

import numpy as np

from pointkit._calls.types import Array
from pointkit._io.columns import RGB, plain

COLOURS = (*RGB, "alpha", "nir")
_NAMES = "rgb", "rgba"


def is_packed(name: str, column: Array) -> bool:
    return name.lower() in _NAMES and column.ndim == 1 and column.itemsize == 4


def as_packed(name: str, column: Array) -> Array:
    """Text has a packed colour as a whole number."""
    if name.lower() not in _NAMES or column.dtype != np.float64:
        return column
    with np.errstate(invalid="ignore"):
        bits = column.astype(np.uint32)
    return bits if np.array_equal(bits, column) else column


def packed_from_text(values: Array) -> Array:
    """Declared as floats. PCL prints their bits as an integer, which its alpha makes large."""
    is_bits = (values >= 2**24) & (values < 2**32) & (values % 1 == 0)
    floats = values.astype(np.float32)
    return (
        np.where(is_bits, values.astype(np.uint32), floats.view(np.uint32))
        if is_bits.any()
        else floats
    )


def bytes_of(packed: Array) -> Array:
    """(N, 4): blue, green, red and alpha."""
    return packed.astype(packed.dtype.newbyteorder("<"))[:, None].view(np.uint8)


def packed_like(channels: Array, packed: Array) -> Array:
    return channels.astype(np.uint8).view(packed.dtype.newbyteorder("<"))[:, 0]


def _channels_of(name: str, packed: Array) -> list[tuple[str, Array]]:
    blue, green, red, alpha = bytes_of(packed).T
    channels = list(zip(RGB, (red, green, blue), strict=True))
    return [*channels, ("alpha", alpha)] if name.lower() == "rgba" else channels


def with_channels(columns: Iterable[tuple[str, Array]]) -> list[tuple[str, Array]]:
    """These columns, and then the channels of a packed one that they lack."""
    found = list(columns)
    taken = {plain(name) for name, _ in found}
    channels = [each for pair in found if is_packed(*pair) for each in _channels_of(*pair)]
    return found + [(name, channel) for name, channel in channels if name not in taken]
