import json
import re
import subprocess
import sys

import numpy as np
import pytest

import pointkit
from pointkit._cli import main
from pointkit._cli.street import street_sweep


def demo(capsys, *arguments):
    assert main(["demo", *map(str, arguments)]) == 0
    return capsys.readouterr().out


def found_motion(output):
    return [
        float(n)
        for n in re.search(r"Found motion: x (\S+) m, y (\S+) m, yaw (\S+)", output).groups()
    ]


def test_info_prints_build_info():
    printed = subprocess.check_output([sys.executable, "-m", "pointkit", "info"])
    assert json.loads(printed) == pointkit.build_info()


def test_demo_recovers_the_offset_of_the_generated_street(capsys):
    assert found_motion(demo(capsys)) == pytest.approx([0.8, -0.3, 1.5], abs=0.02)


def test_demo_finds_the_travel_between_two_kitti_sweeps(capsys, data):
    output = demo(capsys, *(data / "clouds" / f"kitti_drive_frame{i}.bin" for i in (0, 1)))
    assert "124,668 and 124,605 points" in output
    # From point-to-plane ICP on SciPy's k-d tree.
    assert found_motion(output) == pytest.approx([-0.68, 0, -0.18], abs=0.04)


def test_demo_reads_both_formats_and_leaves_out_odd_points(capsys, tmp_path):
    first, second = (np.c_[street_sweep(seed)[::4], np.zeros(30_000)] for seed in (0, 1))
    first[:2, 0] = np.nan, 1e30
    first.astype(np.float32).tofile(tmp_path / "first.BIN")
    np.save(tmp_path / "second.npy", np.asfortranarray(second + np.array([0.5, 0.2, 0, 0])))
    output = demo(capsys, tmp_path / "first.BIN", tmp_path / "second.npy")
    assert "less 1 and 0 that are not finite" in output
    assert found_motion(output) == pytest.approx([0.5, 0.2, 0], abs=0.03)


def test_demo_takes_one_scan_in_map_coordinates(capsys, tmp_path):
    np.save(tmp_path / "map.npy", street_sweep(0)[::4] + np.array([636_000, 5_819_822, 400]))
    assert found_motion(demo(capsys, tmp_path / "map.npy")) == pytest.approx(
        [0.8, -0.3, 1.5], abs=0.03
    )


def test_nuscenes_is_never_read_as_four_columns(capsys, data):
    sweep = data / "clouds" / "nuscenes_sweep.bin"
    assert main(["demo", str(sweep)]) == 1
    assert "--bin-columns" in capsys.readouterr().err
    assert "34,688 and 34,688 points" in demo(capsys, sweep, "--bin-columns", 5)


def test_sweeps_that_do_not_align_are_an_error(capsys, tmp_path):
    np.save(tmp_path / "street.npy", street_sweep(0)[::4])
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(0, 9, (3000, 3)))
    assert main(["demo", str(tmp_path / "street.npy"), str(tmp_path / "noise.npy")]) == 1
    assert "do not align" in capsys.readouterr().err


def damaged(path):
    np.save(path, np.ones((100, 3)))
    path.write_bytes(path.read_bytes().replace(b"}", b" "))


def truncated(path):
    np.save(path, np.ones((100, 3)))
    path.write_bytes(path.read_bytes()[:-8])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("missing.bin", lambda path: None, "No such file"),
        ("scan.ply", lambda path: path.touch(), "expected a .bin or an .npy"),
        ("empty.bin", lambda path: path.touch(), "no finite points"),
        ("empty.npy", lambda path: path.touch(), "not a complete .npy"),
        (
            "scan.pcd.bin",
            lambda path: path.write_bytes(bytes(48)),
            "48 bytes are not whole rows of 5",
        ),
        ("damaged.npy", damaged, "not a complete .npy"),
        ("cut.npy", truncated, "not a complete .npy"),
        ("pickle.npy", lambda path: np.save(path, np.array([{}])), "not a complete .npy"),
        ("flat.npy", lambda path: np.save(path, np.ones(9)), "shape (9,)"),
        ("tiny.npy", lambda path: np.save(path, np.ones((9, 3))), "too few to align"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(capsys, tmp_path, name, write, cause):
    write(tmp_path / name)
    assert main(["demo", str(tmp_path / name)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert name in line
    assert cause in line
