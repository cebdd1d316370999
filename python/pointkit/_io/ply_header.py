"""The header of a PLY file, after Greg Turk's description of the format."""

import re
from typing import NamedTuple

from pointkit._io.columns import check_width
from pointkit._io.damage import count_of
from pointkit._io.numbers import as_text

TYPE_NAMES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}
_TYPES = (
    {name: kind for kind, name in TYPE_NAMES.items()}
    | {f"{name}{8 * n}": f"{name[0]}{n}" for name in ("int", "uint") for n in (1, 2, 4, 8)}
    | {f"float{8 * n}": f"f{n}" for n in (2, 4, 8)}
    | {"bool": "u1"}
)
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", re.IGNORECASE)


class Property(NamedTuple):
    name: str
    kind: str
    length_kind: str = ""  # of a list


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]


class Header(NamedTuple):
    byte_order: str  # none for text
    elements: list[Element]
    size: int


def _property(words: list[str]) -> Property:
    is_list = [word.lower() for word in words[:1]] == ["list"]
    types, name = (words[1:3], words[3:]) if is_list else (words[:1], words[1:])
    if not name or any(word.lower() not in _TYPES for word in types):
        raise ValueError(f"its property {' '.join(words)!r:.200} lacks a known type or a name")
    return Property(" ".join(name), *(_TYPES[word.lower()] for word in reversed(types)))


def read_header(content: bytes) -> Header:
    if not (start := _START.match(content)):
        raise ValueError("not a PLY file, which starts with the line 'ply'")
    # After a lone carriage return, a line feed is the body's first byte.
    line_end = rb"\r" if start[1] == b"\r" else rb"\r*\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(?:%b|\Z)" % line_end, content, re.IGNORECASE)
    if not end:
        raise ValueError("its header has no end_header")
    encoding, elements = "", []
    for line in as_text(content[start.end() : end.start()]):
        keyword, *words = line.split() or [""]
        match keyword.lower():  # any other line is a comment
            case "format":
                encoding = "".join(words[:1]).lower()
            case "element":
                name = " ".join(words[:-1]).lower()
                rows = count_of("".join(words[-1:]), f"the element {name!r:.50}")
                elements.append(Element(name, rows, []))
            case "property":
                if not elements:
                    raise ValueError("its header has a property before any element")
                elements[-1].properties.append(_property(words))
    if encoding not in _BYTE_ORDERS:
        raise ValueError(f"its format must be {' or '.join(_BYTE_ORDERS)}, but is {encoding!r:.50}")
    check_width(sum(len(element.properties) for element in elements))
    return Header(_BYTE_ORDERS[encoding], elements, end.end())
