"""Colours as PCL packs them: 0xAARRGGBB in the bits of one 32-bit field, which may be a float."""

import numpy as np

from pointkit._calls.description import Array
from pointkit._io.columns import RGB


def is_packed(name: str, column: Array) -> bool:
    return name.lower() in ("rgb", "rgba") and column.ndim == 1 and column.itemsize == 4


def as_packed(name: str, column: Array) -> Array:
    """Text has a packed colour as a whole number."""
    with np.errstate(invalid="ignore"):
        bits = column.astype(np.uint32)
    is_text = column.dtype == np.float64
    return bits if is_text and is_packed(name, bits) and np.array_equal(bits, column) else column


def bytes_of(packed: Array) -> Array:
    """(N, 4): blue, green, red and alpha."""
    return packed.astype(packed.dtype.newbyteorder("<"))[:, None].view(np.uint8)


def packed_like(channels: Array, packed: Array) -> Array:
    return channels.astype(np.uint8).view(packed.dtype.newbyteorder("<"))[:, 0]


def channels_of(name: str, packed: Array) -> list[tuple[str, Array]]:
    blue, green, red, alpha = bytes_of(packed).T
    channels = list(zip(RGB, (red, green, blue), strict=True))
    return [*channels, ("alpha", alpha)] if name.lower() == "rgba" else channels
