import os
import re
import struct
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pointkit
from pointkit import read_points, write_points
from support import assert_same_bits, seeds

# `make gpu-check` collects this file on machines that lack them.
laspy, pypcd4, trimesh = map(pytest.importorskip, ("laspy", "pypcd4", "trimesh"))

SURVEY = np.array([[694386.212, 5819822.652, 381.036], [694386.5, 5819822.7, -2]])


def test_every_real_file_has_its_published_count_and_box(data):
    rows = [
        line.split("|")[1:-1]
        for line in (data / "SOURCES.md").read_text().splitlines()
        if line.startswith("| `")
    ]
    assert len(rows) == len([*data.glob("clouds/*"), *data.glob("formats/*")])
    for name, *_, count, low, high in rows:
        path = data / name.strip(" `")
        points = read_points(
            path, bin_columns={"nuscenes_sweep": 5, "sunrgbd_room": 6}.get(path.stem)
        )
        assert points.shape == (int(count.split()[0]), 3), name
        if len(points):
            box = np.nanmin(points, 0), np.nanmax(points, 0)
            expected = np.array([low.split(","), high.split(",")], float)
            tolerances = (0, 1e-3) if expected.max() > 1e5 else (1e-5, 0)
            np.testing.assert_allclose(box, expected, *tolerances, err_msg=name)


@pytest.mark.parametrize(
    ("name", "field", "dtype"),
    [
        ("clouds/kitti_drive_frame0.bin", "intensity", np.float32),
        ("clouds/lidar_pair_source.ply", "intensity", np.float32),
        ("clouds/stanford_bunny.ply", "confidence", np.float32),
        ("formats/laz12_simple.laz", "classification", np.float64),
        ("formats/pcd_binary_double_utm.pcd", "intensity", np.float64),
        ("formats/csv_quoted_header_reordered.csv", "z", np.float64),
        ("formats/pts_intensity_rgb.pts", "red", np.float64),
    ],
)
def test_real_files_give_their_fields(data, name, field, dtype):
    points = read_points(data / name, fields=[field])
    assert (points.shape[1], points.dtype) == (4, dtype)
    assert np.ptp(points[:, 3]) > 0


def test_rows_of_nan_change_no_neighbour_and_no_sample(data):
    points = read_points(data / "formats" / "pcd_compressed_organized_nan.pcd")
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    finite, query = points[rows], points[rows[::99]]
    assert_same_bits(pointkit.knn(query, points, 4).idx, rows[pointkit.knn(query, finite, 4).idx])
    assert_same_bits(
        pointkit.farthest_point_sample(points, 99), rows[pointkit.farthest_point_sample(finite, 99)]
    )


def test_a_room_scan_full_of_duplicates_is_searched_exactly(data):
    points = read_points(data / "clouds" / "room_laser_scan.pcd")
    query = points[::2999]
    dx, dy, dz = np.square(query[:, None] - points).T
    assert_same_bits(
        pointkit.knn(query, points, 8).idx, (dx + dy + dz).T.argsort(kind="stable")[:, :8]
    )


@pytest.mark.parametrize(
    "text",
    [
        "694386.212, 5819822.652, 381.036\n694386.5, 5819822.7, -2",
        "694386,212;5819822,652;381,036\r\n;;\r\n694386,5;5819822,7;-2\r\n",
        "694386,212 5819822,652 381,036\n694386,5   5819822,7 -2 \n",
        "\ufeffZ\tname\tY\tx\n381.036\told "
        "oak\t5819822.652\t694386.212\n-2\t\t5819822.7\t694386.5\n",
        'Survey 3 of 12\n\n"X (m)","Y (m)","Z (m)"\n'
        '"694386.212","5819822.652","381.036"\n6.943865E5,5819822.7,-2\n',
        "//X,Y,Z,\n2\n694386.212,5819822.652,381.036,\n694386.5,5819822.7,-2,\n",
        "1\n694386.212 5819822.652 381.036 7\n1\n694386.5 5819822.7 -2 8\n",
        "# id northing easting elevation\nP1 5819822.652 694386.212 381.036\n# moved\nP2 "
        "5819822.7 694386.5 -2\n",
        "Scan 1 2024\n694386.212 5819822.652 381.036\n694386.5 5819822.7 -2",
        "# columns are x y z in metres\n694386.212 5819822.652 381.036\n694386.5 5819822.7 -2",
        "####\n# saved by our scanner\n694386.212 5819822.652 381.036 1\n694386.5 5819822.7 -2 1",
        "y_m x_m Height\n5819822.652 694386.212 381.036\n5819822.7 694386.5 -2",
        "# Columns: x y z i\n694386.212 5819822.652 381.036 1\n694386.5 5819822.7 -2 1",
        "# time of scan 12:30\n694386.212 5819822.652 381.036 1\n694386.5 5819822.7 -2 1",
        "694386.212,5819822.652,381.036,CP,nail,found\n694386.5,5819822.7,-2,,,",
        "\t694386.212\t\t5819822.652\t381.036\n\t694386.5\t\t5819822.7\t\t-2",
        "N,E,Z_coord,i\nm,m,m,-\n5819822.652,694386.212,381.036,1\n5819822.7,694386.5,-2,1",
        ',x,y,z,note\n0,694386.212,5819822.652,381.036,"a, b"\n1,694386.5,5819822.7,-2,\n',
    ],
)
def test_text_reads_as_people_save_it(tmp_path, text):
    (tmp_path / "scan.XYZ").write_bytes(text.encode())
    assert_same_bits(read_points(tmp_path / "scan.XYZ"), SURVEY)


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".NPY", ".asc", ".xyz", ".csv", ".pts", ".txt"])
@given(seeds, st.integers(0, 5), st.sampled_from([np.float32, np.float64]), st.booleans())
def test_what_is_written_reads_back(tmp_path, suffix, seed, size, dtype, has_fields):
    rng = np.random.default_rng(seed)
    points = (rng.normal(size=(size, 3)) * 10.0 ** rng.integers(-9, 9)).astype(dtype)
    points[3:4] = np.nan, np.inf, -0.0
    fields = (
        {"label": rng.integers(0, 2**40, size), "seen": rng.random(size) < 0.5}
        if has_fields
        else {}
    )
    path = tmp_path / f"cloud{suffix}"
    write_points(path, points, fields=fields)
    found = read_points(path, fields=list(fields))
    assert_same_bits(found[:, :3].astype(float), points.astype(float))
    assert found[:, 3:].T.tolist() == [column.tolist() for column in fields.values()]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".las", ".LAZ"])
def test_las_keeps_survey_coordinates_and_fields(tmp_path, suffix):
    path, fields = (
        tmp_path / f"a{suffix}",
        {"intensity": [7.0, 9], "red": [1, 2], "error": [0.25, -1]},
    )
    write_points(path, SURVEY, fields=fields)
    np.testing.assert_allclose(
        read_points(path, fields=list(fields)), np.column_stack([SURVEY, *fields.values()]), 0, 1e-7
    )
    assert laspy.read(path).header.are_points_compressed == (suffix == ".LAZ")
    write_points(path, SURVEY[:0])
    assert read_points(path).shape == (0, 3)


def test_a_binary_ply_may_have_crlf_in_its_header(tmp_path):
    write_points(tmp_path / "a.ply", SURVEY)
    content = (tmp_path / "a.ply").read_bytes()
    (tmp_path / "a.ply").write_bytes(content[:-48].replace(b"\n", b"\r\n") + content[-48:])
    assert_same_bits(read_points(tmp_path / "a.ply"), SURVEY)


TEXT_HEADERS = {
    "a.ply": "ply\nformat ascii 1.0\nelement vertex 2\n"
    "property float x\nproperty float y\nproperty float z\nend_header",
    "a.pcd": "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\n"
    "POINTS 2\nDATA ascii",
}


@pytest.mark.parametrize("name", TEXT_HEADERS)
@pytest.mark.parametrize("points", [SURVEY, np.float32(SURVEY / 1e6)])
def test_text_declared_as_float_keeps_the_digits_that_it_would_lose(tmp_path, name, points):
    np.savetxt(tmp_path / name, points, header=TEXT_HEADERS[name], comments="")
    assert_same_bits(read_points(tmp_path / name), points)


def test_a_las_whose_count_was_never_written_is_not_an_empty_cloud(tmp_path):
    path = tmp_path / "a.las"
    path.write_bytes(save_sample(path).replace(struct.pack("<Q", 777), bytes(8), 1))
    with pytest.raises(ValueError, match="promises 0 points, but it holds 777"):
        read_points(path)


def test_an_obj_keeps_each_vertex_once(tmp_path):
    (tmp_path / "a.obj").write_text(
        "v 0 0 0\nv 0 0 0\nv 1 2 3\nv 4 5 6\nusemtl a\nf 1 2 3\nusemtl b\nf 3 2 1\n"
    )
    assert read_points(tmp_path / "a.obj").tolist() == [[0, 0, 0], [0, 0, 0], [1, 2, 3], [4, 5, 6]]


def save_sample(path):
    """Of 777 points."""
    points = np.random.default_rng(0).random((777, 3), np.float32)
    if path.suffix == ".pcd":
        pypcd4.PointCloud.from_xyz_points(points).save(path, pypcd4.Encoding(path.stem))
    elif path.stem == "ascii":
        trimesh.PointCloud(points).export(path, encoding="ascii")
    elif path.suffix == ".off":
        trimesh.Trimesh(points, [[0, 1, 2]], process=False).export(path)
    else:
        write_points(path, points)
    return path.read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        "a.ply",
        "ascii.ply",
        "ascii.pcd",
        "binary.pcd",
        "binary_compressed.pcd",
        "a.las",
        "a.laz",
        "a.npy",
        "a.off",
        "a.pts",
    ],
)
def test_a_cut_file_or_a_boastful_header_is_an_error_that_names_it(tmp_path, name):
    path = tmp_path / name
    content = save_sample(path)
    assert len(read_points(path)) == 777
    boastful = (
        content[:400]
        .replace(struct.pack("<Q", 777), struct.pack("<Q", 2**40))
        .replace(b"777", b"777000000000")
    )
    whole_lines = content[: content.rfind(b"\n", 0, -200) + 1]
    for damaged in (
        content[:9],
        content[: len(content) // 2],
        content[:-120],
        whole_lines or content[:300],
        boastful + content[400:],
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"^{re.escape(str(path))}: .*$"):
            read_points(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.e57", b"", "expected a file that ends in one of .ply"),
        ("a.pcd.bin", bytes(48), "48 bytes are not whole rows of 5"),
        ("a.bin", np.float32([1, 2, 3, 9]).tobytes(), "not KITTI's intensity"),
        ("a.obj", b"<html>", "not an OBJ file"),
        ("a.xyz", b"1 2 3\n\n4 5\n6 7 8", "line 3 should have 3 cells"),
        ("a.xyz", b"1 2 3 4\n4 5 6\n", "line 2 should have 4 cells"),
        ("a.csv", b"1,oops,3\n4,5,6", "'y' cannot be read: line 1 has 'oops'"),
        ("a.csv", b"1,2,3\n#DIV/0!,5,6", "line 2 has '#DIV/0!'"),
        ("a.csv", b"x;y;z\n1,234;2.5;3", "one kind of decimal mark"),
        ("a.csv", b"x,y,z\n1,5,2,5,3,5", "the header has 3 columns, but line 2 has 6"),
        ("a.csv", b"id,a,b,c\n1,2,3,4", "its header must name x, y and z"),
        ("a.txt", b"# id lon lat h\n1 2 3 4", "its header must name x, y and z"),
        ("a.txt", b"# Point cloud x y z\n1.5 2.5 3.5 9 8", "may be its header"),
        ("a.csv", b"id,x,y,z\n#1,1.5,2,3", "line 2 may be a comment, or a row"),
        ("a.csv", b"id,x,y,z\n1,1.5,2,3\n#2,1.5,2,3", "line 3 may be a comment, or a row"),
        ("a.txt", b"1.5 2.5 3.5 top of kerb\n4.5 5.5 6.5", "line 2 should have 6 cells"),
        ("a.csv", b"y,x,alt\n1,2,3", "its header must name x, y and z"),
        ("a.csv", b"1.5,-,-\n4,5,6", "line 1 has '-'"),
        ("a.csv", b"####,2,3\n4,5,6", "line 1 has '####'"),
        ("a.csv", b"x,y,z\n-,-,-\n4,5,6", "line 2 has '-'"),
        ("a.txt", b"1 234,5\t2 345,6\t3,5", "line 1 has '1 234,5'"),
        ("a.txt", b"1,5, 2,5, 3,5", "commas both between and within numbers"),
        ("a.csv", b"0,1,2\n0.5,0.25,1.5", "column numbers that pandas writes"),
        ("a.xyz", (b"0.5 " * 99 + b"\n") * 3, "transpose it"),
        ("a.txt", b"".join(b"%d 5.5 6 7\n" % i**2 for i in range(12)), "counts the rows"),
        ("a.csv", b"1,,2,,3\n4,,5,,6", "first three columns is empty"),
        ("a.csv", b"x,y\n1,2", "a point needs x, y and z"),
        ("a.csv", b"x,y,z,x\n1,2,3,4", "more than one column 'x'"),
        ("a.txt", "1 2 3".encode("utf-16"), "save it as UTF-8"),
        ("a.txt", b"Dear all,\nhere is the scan.", "no row of numbers"),
        ("a.txt", b"".join(b"%d 5 6 7\n" % i for i in range(12)), "first column counts the rows"),
    ],
)
def test_a_bad_or_ambiguous_file_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_points(tmp_path / name)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}]), "not a complete .npy"),
        (np.ones(9), "shape"),
        (np.ones((3, 99)), "transpose it"),
    ],
)
def test_an_npy_must_be_rows_of_numbers(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=cause):
        read_points(tmp_path / "a.npy")


def test_a_missing_field_or_extra_is_named(tmp_path, monkeypatch):
    write_points(tmp_path / "a.las", SURVEY)
    with pytest.raises(ValueError, match="no column 'colour' among x, y, z, intensity"):
        read_points(tmp_path / "a.las", fields=["colour"])
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(
        ModuleNotFoundError, match=re.escape("needs laspy: pip install 'pointkit[io]'")
    ):
        read_points(tmp_path / "a.las")


@pytest.mark.parametrize(
    ("points", "fields", "cause"),
    [
        (SURVEY * np.nan, {}, "not finite"),
        (SURVEY, {"intensity": [0.5, 1]}, "whole numbers from 0 to 65535"),
        (SURVEY, {"=1+1": [0, 1]}, "a field's name must be"),
        (SURVEY, {"a": [0]}, "a must have shape"),
        (SURVEY.T, {}, "points must have shape"),
    ],
)
def test_a_refused_write_leaves_the_old_file(tmp_path, points, fields, cause):
    (tmp_path / "a.las").write_text("old")
    with pytest.raises(ValueError, match=cause):
        write_points(tmp_path / "a.las", points, fields=fields)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(file, *_):
        file.write("1 2")
        raise OSError(28, "No space left on device")

    (tmp_path / "a.xyz").write_text("old")
    monkeypatch.setattr(np, "savetxt", fail)
    with pytest.raises(OSError, match=r"No space.*a\.xyz"):
        write_points(tmp_path / "a.xyz", SURVEY)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_masked_values_are_not_written(tmp_path):
    masked = np.ma.masked_equal([[1.0, 2, 3], [-9999, 0, 0]], -9999)
    for points, fields in [(masked, {}), (list(masked), {}), (masked.data, {"a": masked[:, 0]})]:
        with pytest.raises(TypeError, match="is a masked array"):
            pointkit.write_points(tmp_path / "a.ply", points, fields=fields)
    assert not list(tmp_path.iterdir())


def test_a_write_protected_file_is_not_replaced(tmp_path):
    kept, link = tmp_path / "kept.xyz", tmp_path / "link.xyz"
    kept.write_text("old")
    kept.chmod(0o444)
    link.symlink_to(kept)
    for path in (kept, link):
        with pytest.raises(PermissionError, match="write-protected"):
            pointkit.write_points(path, np.ones((1, 3)))
    assert kept.read_text() == "old"


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("has_index", [False, True])
def test_empty_cells_are_nan_as_pandas_writes_them(read, separator, has_index):
    lines = ["x,y,z", "1.5,,3", "4,,", ",8,9"]
    if has_index:
        lines = [",x,y,z", "0,,,", *(f"{n},{line}" for n, line in enumerate(lines[1:], 1))]
    expected = [[np.nan] * 3] * has_index + [[1.5, np.nan, 3], [4, np.nan, np.nan], [np.nan, 8, 9]]
    np.testing.assert_array_equal(read("a.csv", "\n".join(lines).replace(",", separator)), expected)


def test_a_header_holds_though_the_first_row_ends_in_empty_cells(read):
    found = read("a.csv", "time,ring,i,x,y,z\n0.1,5,0,,,\n0.2,5,9,1.5,2.5,3.5")
    np.testing.assert_array_equal(found, [[np.nan] * 3, [1.5, 2.5, 3.5]])


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "out.ply")
    with pytest.raises(OSError, match="a pipe or a device, not a file"):
        write_points(tmp_path / "out.ply", np.zeros((2, 3)))
    assert (tmp_path / "out.ply").is_fifo()
