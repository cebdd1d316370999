"""Small files of every format, written without pointkit."""

import io
import struct

import numpy as np
import pytest

# `make gpu-check` collects the tests on machines that lack them.
laspy, lzf, _ = map(pytest.importorskip, ("laspy", "lzf", "mapbox_earcut"))

POINTS = np.float32([[1.5, -2.25, 3], [4, 5.5, -6], [7.125, 8, 9], [-1, 0.5, 2]])
PLY_ENCODINGS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
PCD_ENCODINGS = ["ascii", "binary", "binary_compressed"]
PLY_CODES = {
    name: code
    for code, names in {
        "b": "char int8",
        "B": "uchar uint8",
        "h": "short int16",
        "H": "ushort uint16",
        "i": "int int32",
        "I": "uint uint32",
        "q": "int64",
        "Q": "uint64",
        "e": "float16",
        "f": "float float32",
        "d": "double float64",
    }.items()
    for name in names.split()
}
PLY_XYZ = ["float x", "float y", "float z"]
CUBE = np.float32([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)])
CUBE_FACES = [
    [0, 1, 3, 2],
    [4, 6, 7, 5],
    [0, 4, 5, 1],
    [2, 3, 7, 6],
    [0, 2, 6, 4],
    [1, 5, 7],
    [1, 7, 3],
]


def ply(encoding, **elements):
    """Each element is its properties, as in a header, and its rows."""
    header, body, order = ["ply", f"format {encoding} 1.0"], b"", PLY_ENCODINGS[encoding]
    for name, (properties, rows) in elements.items():
        header += [f"element {name} {len(rows)}", *(f"property {each}" for each in properties)]
        for row in rows:
            codes, values = "", []
            for words, value in zip(map(str.split, properties), row, strict=True):
                is_list = words[0] == "list"
                codes += (
                    PLY_CODES[words[is_list]] + PLY_CODES[words[2]] * len(value)
                    if is_list
                    else PLY_CODES[words[0]]
                )
                values += [len(value), *value] if is_list else [value]
            text = " ".join(map(str, values)) + "\n"
            body += struct.pack(order + codes, *values) if order else text.encode()
    return "\n".join([*header, "end_header\n"]).encode() + body


def pcd(encoding, fields):
    """Each field is a name and (N, count) values."""
    arrays, count = [values for _, values in fields], len(fields[0][1])
    lines = {
        "VERSION": ["0.7"],
        "FIELDS": [name for name, _ in fields],
        "SIZE": [a.itemsize for a in arrays],
        "TYPE": [a.dtype.kind.upper() for a in arrays],
        "COUNT": [a.shape[1] for a in arrays],
        "WIDTH": [count],
        "HEIGHT": [1],
        "POINTS": [count],
        "DATA": [encoding],
    }
    header = "".join(
        f"{key} {' '.join(map(str, words))}\n" for key, words in lines.items()
    ).encode()
    if encoding == "ascii":
        rows = (" ".join(str(v) for a in arrays for v in a[n]) + "\n" for n in range(count))
        return header + "".join(rows).encode()
    if encoding == "binary":
        return header + b"".join(a[n].tobytes() for n in range(count) for a in arrays)
    plain = b"".join(values.tobytes() for name, values in fields if name != "_")
    packed = lzf.compress(plain, 2 * len(plain) + 9) if plain else b""
    return header + struct.pack("<II", len(packed), len(plain)) + packed


def axes(points):
    return [(axis, points[:, [n]]) for n, axis in enumerate("xyz")]


def mesh(name, vertices=CUBE, faces=CUBE_FACES):
    """`name` is an encoding and a suffix, such as ascii.ply."""
    encoding, suffix = name.split(".")
    rows = [" ".join(map(str, vertex)) for vertex in vertices]
    if suffix == "ply":
        lists = ["list uchar int vertex_indices"], [[face] for face in faces]
        return ply(encoding, vertex=(PLY_XYZ, vertices), face=lists)
    if suffix == "obj":
        lines = [f"v {row}" for row in rows]
        lines += ["f " + " ".join(f"{n + 1}//1" for n in face) for face in faces]
    elif suffix == "off":
        lines = ["OFF", f"{len(rows)} {len(faces)} 0", *rows]
        lines += [" ".join(map(str, [len(face), *face])) for face in faces]
    else:
        fans = [[f[0], f[n], f[n + 1]] for f in faces for n in range(1, len(f) - 1)]
        if encoding == "binary":
            body = (bytes(12) + np.float32(vertices)[fan].tobytes() + bytes(2) for fan in fans)
            return b"solid, it says".ljust(80) + struct.pack("<I", len(fans)) + b"".join(body)
        facet = "facet normal 0 0 0\n outer loop\n" + "  vertex {}\n" * 3 + " endloop\nendfacet"
        lines = ["solid a", *(facet.format(*(rows[n] for n in fan)) for fan in fans), "endsolid a"]
    return "\n".join([*lines, ""]).encode()


MESHES = [*(f"{each}.ply" for each in PLY_ENCODINGS), "a.obj", "a.off", "ascii.stl", "binary.stl"]


def las(point_format=3, compress=False, count=40, records=(), extended=(), **fields):
    header = laspy.LasHeader(point_format=point_format)
    header.vlrs.extend(records)
    header.global_encoding.gps_time_type = laspy.header.GpsTimeType.STANDARD
    data, file = laspy.LasData(header), io.BytesIO()
    data.x, data.y, data.z = np.random.default_rng(0).random((3, count)) * 100
    for name, value in fields.items():
        data[name] = np.full(count, value)
    if extended:
        data.evlrs = laspy.vlrs.vlrlist.VLRList(extended)
    data.write(file, do_compress=compress)
    return file.getvalue()


def of_every_format():
    """Contents by name."""
    fields = [*axes(POINTS), ("_", np.zeros((4, 4), "u1")), ("h", np.ones((4, 3), "i2"))]
    lists = [*PLY_XYZ, "list uint float h"], [[*point, [1, 2]] for point in POINTS]
    return {
        **{name: mesh(name) for name in MESHES},
        **{f"lists_{each}.ply": ply(each, vertex=lists) for each in PLY_ENCODINGS},
        **{f"{each}.pcd": pcd(each, fields) for each in PCD_ENCODINGS},
        **{f"{n}.la{'sz'[z]}": las(n, bool(z)) for n in (3, 7) for z in (0, 1)},
        "a.csv": b"id,x,y,z\n0,1.5,2,3\n1,4,,6\n2,1.#QNAN,8,9\n",
    }
