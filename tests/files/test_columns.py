"""A column's meaning comes from the file or from the user, and no row or digit is lost."""

import io

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal

import pointkit
from files.samples import CUBE, PLY_XYZ, POINTS, mesh, ply
from pointkit._cli import main
from pointkit._io import text
from support import seeds

RGB, NORMAL = ["red", "green", "blue"], ["nx", "ny", "nz"]
BYTES = [[200, 0, 9], [1, 2, 3], [255, 255, 255], [7, 7, 80]]
UNITS = [[0, -1, 0], [0.6, 0, -0.8], [-0.28, 0.96, 0], [0, 0, 1]]
LABELS, SHARES = [[1], [2], [2], [12]], [[0.5], [0.25], [0], [1]]


def saved(name, *parts):
    rows, file = np.hstack(parts), io.BytesIO()
    if name.endswith(".bin"):
        return rows.astype("<f4").tobytes()
    (np.save if name.endswith(".npy") else np.savetxt)(file, rows)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.txt", "a.npy"])
@pytest.mark.parametrize(
    ("parts", "known"),
    [
        ([BYTES], {"red": 200}),
        ([UNITS], {"ny": -1}),
        ([SHARES, BYTES, UNITS], {"blue": 9, "ny": -1}),
        ([BYTES, LABELS], {}),
        ([np.abs(UNITS)], {}),
        ([SHARES], {}),
    ],
)
def test_values_name_a_column_only_if_they_allow_one_reading(read, name, parts, known):
    content = saved(name, POINTS, *parts)
    assert read(name, content, fields=[*known])[0].tolist() == [*POINTS[0], *known.values()]
    for field in ["intensity", *({"green", "nx"} if not known else ())]:
        with pytest.raises(ValueError, match=f'columns="x,y,z,.*{field}'):
            read(name, content, fields=[field])


@pytest.mark.parametrize(
    ("name", "parts", "fields"),
    [
        ("a.pts", [LABELS, BYTES], ["intensity", *RGB]),
        ("a.xyzrgb", [np.abs(UNITS)], RGB),
        ("a.XYZN", [np.abs(UNITS)], NORMAL),
    ],
)
def test_a_format_may_fix_the_names(read, name, parts, fields):
    assert_array_equal(
        read(name, saved(name, POINTS, *parts), fields=fields), np.hstack([POINTS, *parts])
    )


@pytest.mark.parametrize("name", ["a.txt", "a.npy", "a.bin"])
def test_the_user_names_the_columns_where_x_is_in_doubt(read, name, capsys, tmp_path):
    content = saved(name, [[900], [3], [3], [17]], POINTS, LABELS)
    with pytest.raises(ValueError, match="columns="):
        read(name, content)
    for columns in ("_, y,x,z,label", ["id", "north", "east", "z", "label"]):
        found = read(name, content, columns=columns, fields=["label"])
        assert_array_equal(found, np.hstack([POINTS[:, [1, 0, 2]], LABELS]))
    path = str(tmp_path / name)
    assert main(["compare", path, path, "--columns=_,x,y,z,_"]) == 0
    assert main(["compare", path, path, "--columns=x,y,z"]) == 1


@pytest.mark.parametrize("columns", ["x,y", "x,y,z,X", [1, 2, 3]])
def test_columns_must_name_each_axis_once(read, columns):
    with pytest.raises((TypeError, ValueError), match="columns must"):
        read("a.xyz", "1 2 3", columns=columns)


def test_columns_take_the_place_of_a_header(read):
    for header in ("x,y,z,i", "lon,lat,h,i"):
        assert read("a.csv", f"{header}\n1,2,3,4", columns="_,z,y,x").tolist() == [[4, 3, 2]]


@pytest.mark.parametrize("name", ["a.txt", "a.npy"])
def test_columns_say_that_an_array_is_transposed(read, name):
    points = np.random.default_rng(0).random((12, 3))
    with pytest.raises(ValueError, match='columns="x,y,z"'):
        read(name, saved(name, points.T))
    assert_array_equal(read(name, saved(name, points.T), columns="x,y,z"), points)


@pytest.mark.parametrize(
    ("width", "scale"), [(3, 1), (5, 1), (6, [9, 1, 9, 1, 1, 1]), (8, [9] * 3 + [1] * 5)]
)
def test_a_bin_that_fits_several_widths_is_refused(read, width, scale):
    rows = np.random.default_rng(0).random((256, width), "f4") * np.float32(scale)
    with pytest.raises(ValueError, match="fit 4 columns, and"):
        read("a.bin", rows.tobytes())
    assert_array_equal(read("a.bin", rows.tobytes(), bin_columns=width), rows[:, :3])


@pytest.mark.parametrize(
    "content",
    [
        "# POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
        "7 1.5 2 3 0 0 0 0.5 1 2\n3 4 5 6 0 0 0 0.5 1 2 3 4",
        "# TIMESTAMP (ns), RANGE (mm), X (m), Y (m), Z (m)\n9,9,1.5,2,3\n9,9,4,5,6",
        '"Points_m_XYZ:0","Points_m_XYZ:1","Points_m_XYZ:2"\n1.5,2,3\n4,5,6',
        'x,y,z,note\n1.5,2,3,"6 pipe\n4,5,6,8" pipe',
        'note,x,y,z\n"6 pipe,1.5,2,3\nb,4,5,6',
        'x,y,z,note\n1.5,2,3,"a note,\non two lines"\n4,5,6,b',
        'note,x,y,z\n"a note\non two lines",1.5,2,3\nb,4,5,6',
        "name,x,y,z\na,1.5,2,3\nSubtotal,1.5,2,3\nb,4,5,6\nTOTAL:,5.5,7,9",
        "x y z\n1.5 2 3\nx y z\n4 5 6\nTotal 2",
    ],
)
def test_no_row_is_lost_or_invented(read, content):
    assert read("a.txt", content).tolist() == [[1.5, 2, 3], [4, 5, 6]]


ODD_LINES = ["", ",,,,", "# 1,2,3,4,5", "Total,1,2,3,4", "name,x,y,z,t"]
ODD_NAMES = ['"a', 'b"', '"c, d"', '"e\nf"', ""]


@given(seeds, st.sampled_from([",", ";"]))
def test_pieces_of_a_long_table_agree_whichever_way_they_are_parsed(
    read, monkeypatch, seed, separator
):
    monkeypatch.setattr(text, "PIECE", 300)
    rng, lines = np.random.default_rng(seed), ["name,x,y,z,t"]
    rows = rng.integers(-999, 999, (400, 4)) / 8
    rows[rng.random(rows.shape) < 0.003] = np.nan
    for row in rows:
        name = (
            rng.choice(ODD_NAMES[: 2 if seed % 2 else 0] or ODD_NAMES[2:])
            if rng.random() < 0.02
            else "p"
        )
        lines.append(",".join([name, *map(str, row)]).replace("nan", ""))
        lines += [rng.choice(ODD_LINES)] * (rng.random() < 0.02)
    content = "\n".join(lines).translate({44: ";", 46: ","} if separator == ";" else {})
    assert_array_equal(read("a.csv", content, fields=["t"]), rows)


@pytest.mark.parametrize(
    ("word", "dtype"),
    [
        *((word, np.float32) for word in ("0.1", "100.1", "1.5e-7", "3.40282e+38", "0.100000001")),
        *(
            (word, np.float64)
            for word in (
                "1000000.100",
                "16777217",
                "1700000100",
                "0.123456789",
                "1.234567891e-9",
                "1e39",
            )
        ),
    ],
)
def test_text_stays_float32_only_if_that_gives_back_its_digits(read, word, dtype):
    content = ply("ascii", vertex=([*PLY_XYZ, "float t"], [[1, 2, 3, word]]))
    found = read("a.ply", content, fields=["t"])
    assert (found.dtype, found[0, 3]) == (dtype, dtype(word))


@pytest.mark.parametrize("number", [2**53 + 1, -(2**62) - 1, 2**64 - 1])
def test_an_integer_that_float64_cannot_hold_is_refused_by_name(read, number):
    in_ply = ply("ascii", vertex=([*PLY_XYZ, "int64 id"], [[1, 2, 3, number]]))
    long = "x y z id\n" + "1 2 3 4\n" * 200 + f"1 2 3 {number}"
    for name, content in (
        ("a.ply", in_ply),
        ("a.txt", long),
        ("a.csv", f"x,y,z,id\n1,2,3,\n1,2,3,{number}"),
    ):
        assert read(name, content)[0].tolist() == [1, 2, 3]
        with pytest.raises(ValueError, match=r"column 'id' .*float64 cannot hold"):
            read(name, content, fields=["id"])


@pytest.mark.parametrize("name", ["a.off", "ascii.stl"])
@given(seeds)
def test_off_and_stl_allow_any_white_space(read, name, seed):
    rng, content = np.random.default_rng(seed), mesh(name)
    spaced = "".join(
        word + rng.choice([" ", "\n", "\t", " \n\n"]) for word in content.decode().split()
    )
    assert_array_equal(read(name, spaced, samples=9), read(name, content, samples=9))


def test_facets_of_four_vertices_are_not_regrouped(read):
    facets = "".join(
        "facet normal 0 0 1 outer loop "
        + "".join(f"vertex {x} {y} {z} " for x, y in CUBE[[0, 1, 3, 2], 1:])
        + "endloop endfacet\n"
        for z in range(3)
    )
    found = read("a.stl", f"solid a\n{facets}endsolid", samples=99)
    assert set(found[:, 2]) == {0, 1, 2}


def test_obj_has_colours_and_ply_has_booleans(read):
    assert_array_equal(
        read("a.obj", "v 1 2 3 0.5 0 1\nv 4 5 6", fields=["red"])[:, 3], [0.5, np.nan]
    )
    content = ply("binary_big_endian", vertex=([*PLY_XYZ, "uchar seen"], [[1, 2, 3, 1]]))
    assert read("a.ply", content.replace(b"uchar", b"bool"), fields=["seen"])[0, 3] == 1


@pytest.mark.parametrize(
    ("table", "columns", "xs"),
    [
        (
            "code,x,y,z\nCURB,1,2,3\nMEDIAN,4,5,6\nTotal Station 1,7,8,9\nSUM 1,2,1,1",
            None,
            [1, 4, 7, 2],
        ),
        ("x,y,z,name\n1,2,3,a\n250,250,250,Total", None, [1]),
        ("id,name,x,y,z\n1,a,1,2,3\n1,Overall mean:,1,2,3", None, [1]),
        ("BM1,1.5,2.5,,pin\nP2,4.5,5.5,6.5,ep", "_,x,y,z,_", [1.5, 4.5]),
        (",0,1,2\n0,1.5,2,3\n1,4.5,5,6", "_,x,y,z", [1.5, 4.5]),
        ('x,y,z,note\n1,2,3,"oak\nold, tall, hollow, leaning"\n7,8,9,k', None, [1, 7]),
        ("x,y,z\n1,2,3\nNA,5,6", None, [1, np.nan]),
        ("x,y,z,x_m\n1,2,3,4", None, [1]),
    ],
)
def test_only_the_rows_of_points_are_read(tmp_path, table, columns, xs):
    (tmp_path / "a.csv").write_text(table)
    assert_array_equal(pointkit.read_points(tmp_path / "a.csv", columns=columns)[:, 0], xs)


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("a.csv", "name,x,y,z\na,1,2,3\nAvg.,1,2,3", "a statistic"),
        ("a.txt", "0 1 2\n1.5 2.5 3.5", "pandas"),
        ("a.pts", "".join(f"{i} {i * 0.37} 2.5 3.5\n" for i in range(20)), "counts the rows"),
        ("a.asc", "ncols 4\nnrows 1\n1.5 2.5 3.5 4.5", "ESRI"),
        ("a.txt", "".join(f"{i / 10} {i % 3}.5 {i % 4}.5 1.5\n" for i in range(20)), "a time"),
        ("a.txt", "1 1 0.5 1.5 2.5\n1 2 0.5 1.5 2.5", "number the points"),
        ("a.csv", "pos_z,pos_y,pos_x\n1,2,3", '"z,y,x"'),
        ("a.csv", "range,azimuth,elevation\n1,2,3", "must name x, y and z"),
        ("a.csv", "N,E,H\n1,2,3", '"y,x,z"'),
        ("a.csv", "id,pos.x,pos.y,pos.z\n1,2,3,4", '"_,x,y,z"'),
        ("a.txt", '"x" "y" "z"\n"1" 2.5 3.5 4.5', '"_,x,y,z"'),
    ],
)
def test_what_is_in_doubt_is_refused_with_advice_that_fits(tmp_path, name, table, cause):
    (tmp_path / name).write_text(table)
    with pytest.raises(ValueError, match=cause):
        pointkit.read_points(tmp_path / name)
