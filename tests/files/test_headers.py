"""PLY and PCD as they are specified, and as programs write them."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal

from files.samples import PCD_ENCODINGS, PLY_CODES, PLY_ENCODINGS, PLY_XYZ, POINTS, axes, pcd, ply
from support import assert_same_bits, seeds

each_ply = pytest.mark.parametrize("encoding", PLY_ENCODINGS)
each_pcd = pytest.mark.parametrize("encoding", PCD_ENCODINGS)


@each_ply
@given(seeds, st.booleans())
def test_a_ply_of_any_types_lists_and_order_of_elements(read, encoding, seed, is_ragged):
    rng = np.random.default_rng(seed)
    whole = [name for name, code in PLY_CODES.items() if code not in "efd"]

    def element(names):
        kinds = [
            f"list {rng.choice(whole)} " * (name[0] == "l") + f"{rng.choice([*PLY_CODES])} {name}"
            for name in names
        ]
        return kinds, [[*map(value, names)] for _ in range(rng.integers(5))]

    def value(name):
        length = rng.integers(4) if is_ragged else 1
        return rng.integers(99, size=length).tolist() if name[0] == "l" else int(rng.integers(99))

    names = [*rng.permutation(["x", "y", "z", "quality", "l1", "l2"])]
    vertex = element(names)
    content = ply(encoding, camera=element(["l", "a"]), vertex=vertex, edge=element(["b", "l"]))
    expected = [[row[names.index(n)] for n in ("x", "y", "z", "quality")] for row in vertex[1]]
    assert read("a.ply", content, fields=["quality"]).tolist() == expected


@each_ply
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"ply\n", b"ply\ncomment format ascii, up to end_header\nobj_info Gel\xe4nde\n\n"),
        (b"ply\n", b"\xef\xbb\xbfPLY \nCreated by an exporter\n"),
        (b"property float", b"  PROPERTY\tFloat32 "),
        (b"\n", b"\r\n"),
        (b"\n", b"\r"),
        (b"end_header", b"element face 0\nelement marker 99999999999\nend_header "),
    ],
)
def test_a_ply_header_as_it_is_typed(read, encoding, old, new):
    header, end, body = ply(encoding, vertex=(PLY_XYZ, POINTS)).partition(b"end_header\n")
    assert_same_bits(read("a.ply", (header + end).replace(old, new) + body + b"\n"), POINTS)


@pytest.mark.parametrize(
    ("old", "new"),
    [(b" 5.5 ", b"\n5.5\n\n"), (b"5.5", b"5,5"), (b"3 0 1 2\n", b"3 0 1 2 9 1 1 # a face\n")],
)
def test_ply_text_may_be_wrapped_or_have_more_than_its_faces_declare(read, old, new):
    faces = ["list uchar int vertex_index"], [[[0, 1, 2]], [[0, 1, 3]]]
    content = ply("ascii", vertex=(PLY_XYZ, POINTS), face=faces)
    assert old in content
    for samples in (0, 9):
        expected = read("a.ply", content, samples=samples)
        assert_same_bits(read("a.ply", content.replace(old, new), samples=samples), expected)


@pytest.mark.parametrize("name", ["a.ply", "a.pcd", "a.obj", "a.xyz", "a.csv"])
@pytest.mark.parametrize(
    ("word", "value"),
    [("1.#QNAN", np.nan), ("-1.#IND00", np.nan), ("-nan(ind)", np.nan), ("-1.#INF", -np.inf)],
)
def test_microsofts_spellings_of_what_is_not_finite(read, name, word, value):
    one = np.float32([[1, 2, 77]])
    content = {
        "a.ply": ply("ascii", vertex=(PLY_XYZ, one)),
        "a.pcd": pcd("ascii", axes(one)),
        "a.obj": b"v 1 2 77.0",
        "a.xyz": b"1 2 77.0",
        "a.csv": b"x,y,z\n1,2,77.0",
    }[name]
    assert_array_equal(read(name, content.replace(b"77.0", word.encode())), [[1, 2, value]])


@each_pcd
@given(seeds, st.integers(0, 5))
def test_a_pcd_of_any_types_counts_and_padding(read, encoding, seed, size):
    rng = np.random.default_rng(seed)
    kinds = ["f4", "f8", *(f"{kind}{n}" for kind in "iu" for n in (1, 2, 4, 8))]
    fields = [
        (name, rng.integers(99, size=(size, 1 if name in "xyz" else 3)).astype(rng.choice(kinds)))
        for name in rng.permutation([*"xyz_h_"])
    ]
    expected = np.hstack([dict(fields)[name] for name in "xyzh"])
    names = ["h__0000", "h__0001", "h__0002"]
    padding = bytes(99 * (encoding != "ascii"))
    assert_array_equal(read("a.pcd", pcd(encoding, fields) + padding, fields=names), expected)


@pytest.mark.parametrize(
    "header",
    [
        "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 4\nHEIGHT 1\nPOINTS 4\nDATA ascii",
        "# .PCD v.5 - FIELDS a\nCOLUMNS x y z\nPOINTS 4\nDATA ascii",
        "\ufefffields\tX  Y Z\r\n\r\nwidth 2\r\nheight 2\r\ndata ASCII \r",
    ],
)
def test_a_pcd_of_an_older_version(read, header):
    rows = "".join(f"\n{x}  {y}\t{z}" for x, y, z in POINTS)
    assert_same_bits(read("a.pcd", header + rows), POINTS)


@each_pcd
@pytest.mark.parametrize(("kind", "alpha"), [("u4", 255), ("i4", 255), ("f4", 0)])
def test_a_packed_colour_gives_its_channels_and_its_stored_number(read, encoding, kind, alpha):
    packed = np.uint8([[50, 100, 200, alpha]] * 4).view(kind)
    content = pcd(encoding, [*axes(POINTS), ("rgba", packed)])
    found = read("a.pcd", content, fields=["red", "green", "blue", "alpha", "rgba"])
    assert_array_equal(found[:, 3:], [[200, 100, 50, alpha, packed[0, 0]]] * 4)


TEXT_PLY, TEXT_PCD = ply("ascii", vertex=(PLY_XYZ, POINTS)), pcd("ascii", axes(POINTS))


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("a.ply", b"ply", b"<html>", "not a PLY file"),
        ("a.ply", b"ascii", b"binary", "its format must be"),
        ("a.ply", b"float z", b"real z", "lacks a known type"),
        ("a.ply", b"vertex 4", b"vertex -4", "not a count"),
        ("a.ply", b"vertex 4", b"vertex 3", "holds more than its header promises"),
        ("a.ply", b"vertex 4", b"vertex 5", "ends before the 5 rows"),
        ("a.ply", b"3.0\n4.0", b"3.0 4.0\n", "row 1 of 'vertex' does not have"),
        ("a.ply", b"5.5", b"five", "'4.0 five -6.0' is not numbers"),
        ("a.ply", b"3.0\n4.0 5.5 -6.0\n", b"3.0 4.0\n5.5 -6.0 ", "3 values in a row"),
        ("a.pcd", b"SIZE 4 4 4", b"SIZE 4 4", "3 FIELDS, but SIZE has 2"),
        ("a.pcd", b"SIZE 4 4 4", b"SIZE 4 4 3", "unknown type"),
        ("a.pcd", b"COUNT 1 1 1", b"COUNT 1 1 99999999", "the limit is 65,536"),
        ("a.pcd", b"3.0\n4.0", b"3.0 4.0\n", "3 numbers for point 1, but it holds 4"),
        ("a.pcd", b"ascii", b"zip", "its DATA must be"),
    ],
)
def test_a_bad_header_or_row_names_the_cause(read, name, old, new, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read(name, (TEXT_PLY if name == "a.ply" else TEXT_PCD).replace(old, new, 1))
