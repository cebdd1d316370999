"""Colours, normals, labels and the coordinate system mean after downsampling what they meant."""

from pathlib import Path

import numpy as np
import pytest

import pointkit
from files.samples import PLY_XYZ, axes, las, laspy, pcd, ply
from pointkit._cli import main

RGB = ["red", "green", "blue"]
PAIR = np.float32([[0, 0, 0], [0.5, 0, 0]])


@pytest.fixture
def downsample(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(source, content, target, fields=(), how="--voxel=1"):
        Path(source).write_bytes(content)
        assert main(["downsample", source, target, how, *(f"--field={f}" for f in fields)]) == 0
        return capsys.readouterr().out

    return run


def first_row(name, fields):
    return pointkit.read_points(name, fields=fields)[0, 3:].tolist()


def pair_with(kind, names, *rows):
    properties = [*PLY_XYZ, *(f"{kind} {name}" for name in names)]
    return ply(
        "ascii", vertex=(properties, [[*p, *row] for p, row in zip(PAIR, rows, strict=True)])
    )


@pytest.mark.parametrize("target", ["b.npy", "b.ply", "b.csv", "b.las"])
def test_a_packed_colour_is_averaged_by_channel(downsample, target):
    packed = np.uint8([[0, 9, 200, 255], [2, 11, 130, 255]]).view("f4")  # both are NaN
    downsample("a.pcd", pcd("binary", [*axes(PAIR), ("rgb", packed)]), target, ["rgb"])
    scale = 256 if target == "b.las" else 1
    assert first_row(target, RGB) == [165 * scale, 10 * scale, scale]
    if target == "b.npy":
        assert np.load(target)["rgb"].tobytes() == bytes([1, 10, 165, 255])


@pytest.mark.parametrize("names", [RGB, ["R", "G", "B"], [f"diffuse_{name}" for name in RGB]])
@pytest.mark.parametrize(("kind", "scale"), [("uchar", 256), ("ushort", 1), ("float", 256)])
def test_colours_of_8_bits_are_scaled_for_las(downsample, names, kind, scale):
    said = downsample("a.ply", pair_with(kind, names, [255, 2, 0], [255, 4, 0]), "b.las", names)
    assert [laspy.read("b.las")[name][0] for name in RGB] == [255 * scale, 3 * scale, 0]
    assert ("Scaled" in said) == (scale > 1)


def test_dark_16_bit_colours_and_shares_keep_their_type(downsample):
    assert "16-bit" in downsample("a.las", las(red=7), "b.npy", ["red"])
    assert np.load("b.npy")["red"].dtype == np.uint16
    downsample("a.ply", pair_with("float", RGB, [1, 0, 0], [0, 0, 1]), "b.ply", RGB)
    assert first_row("b.ply", RGB) == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    ("other", "mean"),
    [([0, 1, 0], [0.5**0.5, 0.5**0.5, 0]), ([-1, 0, 0], [1, 0, 0]), ([np.nan] * 3, [1, 0, 0])],
)
def test_normals_stay_unit_vectors(downsample, other, mean):
    content = pair_with("float", ["normal_x", "normal_y", "normal_z"], [1, 0, 0], other)
    downsample("a.ply", content, "b.ply", ["nx", "ny", "nz"])
    assert first_row("b.ply", ["nx", "ny", "nz"]) == pytest.approx(mean)


def test_a_large_label_is_kept_exactly(downsample):
    labels = np.uint64([[2**60 + 1], [5]])
    downsample("a.pcd", pcd("binary", [*axes(PAIR), ("label", labels)]), "b.npy", ["label"])
    assert np.load("b.npy")["label"].tolist() == [2**60 + 1]


WKT = laspy.VLR("LASF_Projection", 2112, "", b'PROJCS["a zone"]\0')
KEYS = laspy.VLR("LASF_Projection", 34735, "", np.uint16([1, 1, 0, 1, 3072, 0, 1, 32633]).tobytes())


@pytest.mark.parametrize("target", ["b.las", "b.laz"])
@pytest.mark.parametrize(
    ("point_format", "where", "record"),
    [(3, "records", KEYS), (7, "records", WKT), (7, "extended", WKT)],
)
def test_the_coordinate_system_is_kept_or_its_loss_is_said(
    downsample, target, point_format, where, record
):
    content = las(point_format, **{where: [record]}, classification=2)
    assert "coordinate" not in downsample("a.las", content, target, ["classification"], "--count=9")
    header = laspy.read(target).header
    (kept,) = header.vlrs.get_by_id("LASF_Projection")
    assert (kept.record_id, kept.record_data_bytes()) == (record.record_id, record.record_data)
    assert header.global_encoding.wkt == (header.point_format.id >= 6) == (record is WKT)
    assert header.global_encoding.gps_time_type == laspy.header.GpsTimeType.STANDARD
    said = downsample("a.las", content, "b.ply")
    assert "Left out: the coordinate system" in said
    assert "Left out: intensity, return_number" in said


@pytest.mark.parametrize(("fields", "number"), [({}, 1), ({"return_number": [3, 3]}, 3)])
def test_a_written_las_meets_version_1_4(tmp_path, fields, number):
    pointkit.write_points(tmp_path / "a.las", PAIR, fields=fields)
    content = (tmp_path / "a.las").read_bytes()
    assert (content[104], content[6] & 16, content[375 + 14]) == (6, 16, number * 0x11)
    assert laspy.read(tmp_path / "a.las").header.number_of_points_by_return[number - 1] == 2


def test_the_channels_of_a_text_get_one_type(downsample):
    downsample("a.csv", b"x,y,z,red,green,blue\n0,0,0,255,0,1", "b.npy", RGB)
    assert {np.load("b.npy")[name].dtype.name for name in RGB} == {"uint8"}


@pytest.mark.parametrize("name", ["a.csv", "a.pcd"])
def test_text_may_have_a_packed_colour_as_a_whole_number(downsample, name):
    header = b"x y z rgb\n" if name == "a.csv" else b"FIELDS x y z rgb\nPOINTS 1\nDATA ascii\n"
    downsample(name, header + b"0 0 0 4291322930", "b.ply", ["rgb"])
    assert first_row("b.ply", RGB) == [200, 100, 50]


def test_other_programs_spellings_reach_the_standard_fields_of_las(downsample):
    names = ["GpsTime", "Return Number"]
    downsample("a.csv", b"x,y,z,GpsTime,Return Number\n0,0,0,2.5,3", "b.las", names)
    assert first_row("b.las", ["gps_time", "return_number"]) == [2.5, 3]


def voxel_of(downsample, header, *rows, target="b.npy"):
    lines = [f"x,y,z,{header}", *(f"0.{n},0,0,{row}" for n, row in enumerate(rows))]
    downsample("a.csv", "\n".join(lines).encode(), target, header.split(","))
    return (
        np.load(target)[0].tolist()[3:]
        if target == "b.npy"
        else first_row(target, header.split(","))
    )


def test_a_missing_value_spoils_no_mean_and_wins_no_label(downsample):
    rows = ",,,,", "7,10,0.5,1,200", "9,11,1.5,2,100"
    assert voxel_of(downsample, "label,intensity,range,gps_time,red", *rows) == (
        7,
        10.5,
        1,
        1.5,
        150,
    )
    assert np.isnan(voxel_of(downsample, "label,intensity", ",", ",")).all()


@pytest.mark.parametrize(("kind", "mean"), [("float", 2.5), ("uchar", 2)])
@pytest.mark.parametrize("name", ["intensity", "red", "time", "t"])
def test_whole_measurements_are_averaged_and_rounded_by_their_type(downsample, name, kind, mean):
    downsample("a.ply", pair_with(kind, [name, "ring"], [3, 4], [2, 8]), "b.ply", [name, "ring"])
    assert first_row("b.ply", [name, "ring"]) == [mean, 4]


def test_nanoseconds_are_averaged_exactly_or_refused(downsample, capsys):
    stamp = 1_700_000_000_123_456_789
    assert voxel_of(downsample, "timestamp,id", f"{stamp},{stamp}", f"{stamp + 4},1") == (
        stamp + 2,
        stamp,
    )
    for target in ("b.ply", "b.bin"):
        assert main(["downsample", "a.csv", target, "--voxel=1", "--field=id"]) == 1
        assert " id" in capsys.readouterr().err.replace("'", "")


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("intensity", ["0", "1"], [32768]),
        ("intensity", ["10", "13"], [12]),
        ("intensity", ["-2048", "0"], [16384]),
        ("red,green,blue", ["1,0.5,0"], [65535, 32768, 0]),
        ("red,green,blue", ["255,1,"], [65280, 256, 0]),
    ],
)
def test_las_gets_its_own_ranges(downsample, header, rows, expected):
    assert voxel_of(downsample, header, *rows, target="b.las") == expected


def test_a_withheld_point_is_deleted_unless_its_flag_is_asked_for(tmp_path):
    pointkit.write_points(tmp_path / "a.las", PAIR, fields={"withheld": [1, 0]})
    assert pointkit.read_points(tmp_path / "a.las").tolist() == [[0.5, 0, 0]]
    assert pointkit.read_points(tmp_path / "a.las", fields=["withheld"])[:, 3].tolist() == [1, 0]


def test_no_data_in_las_is_the_number_that_is_stored(tmp_path):
    header = laspy.LasHeader(point_format=6)
    extra = laspy.ExtraBytesParams("above", "i2", scales=[0.5], offsets=[0], no_data=[-8])
    header.add_extra_dim(extra)
    data = laspy.LasData(header)
    data.x = data.y = data.z = np.zeros(2)
    data.points.array["above"] = [-8, -16]
    data.write(tmp_path / "a.las")
    found = pointkit.read_points(tmp_path / "a.las", fields=["above"])
    np.testing.assert_array_equal(found[:, 3], [np.nan, -8])


def test_a_stray_point_that_would_coarsen_a_las_is_named(tmp_path):
    survey = [[694386.212, 5819822.654, 381.036], [694387.213, 5819823.646, 390.037]]
    with pytest.raises(ValueError, match=r"the point \(0.0, 0.0, 0.0\), in row 2, is so far"):
        pointkit.write_points(tmp_path / "a.las", [*survey, [0, 0, 0]])
    pointkit.write_points(tmp_path / "a.las", [*np.round(survey, 2), [0, 0, 0]])


def test_a_pcd_has_pcls_own_colours_and_normals(tmp_path):
    fields = dict(zip([*RGB, "nx"], np.uint8([[200, 1], [100, 2], [50, 3], [1, 0]]), strict=True))
    pointkit.write_points(tmp_path / "a.pcd", PAIR, fields=fields)
    theirs = pytest.importorskip("pypcd4").PointCloud.from_path(tmp_path / "a.pcd")
    assert theirs.fields == ("x", "y", "z", "normal_x", "rgb")
    assert theirs.decode_rgb(theirs.pc_data["rgb"]).tolist() == [[200, 100, 50], [1, 2, 3]]
    assert first_row(tmp_path / "a.pcd", [*fields]) == [200, 100, 50, 1]


@pytest.mark.parametrize(("name", "width"), [("a.bin", 4), ("a.pcd.bin", 5)])
def test_a_bin_has_the_columns_that_its_name_promises(tmp_path, name, width):
    pointkit.write_points(tmp_path / name, PAIR)
    assert np.fromfile(tmp_path / name, "<f4").tolist() == [
        *np.pad(PAIR, [(0, 0), (0, width - 3)]).flat
    ]
    with pytest.raises(ValueError, match=r"would change y 5819822\.654 to 5819822\.5"):
        pointkit.write_points(tmp_path / name, [[0, 5819822.654, 0]])
