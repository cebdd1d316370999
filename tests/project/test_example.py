import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import pointkit
from pointkit._cli.street import street_sweep

SCRIPT = Path(__file__).parents[2] / "examples" / "shape_completion.py"


def torchrun():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    return ["-m", "torch.distributed.run", *options.split()]


@pytest.mark.parametrize("launcher", [list, torchrun])
def test_training_lowers_the_loss_and_two_runs_end_with_the_same_weights(launcher, tmp_path):
    for _ in range(2):
        printed = subprocess.check_output(
            [sys.executable, *launcher(), SCRIPT, "--steps", "30", "--out", tmp_path],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            text=True,
            timeout=300,
        )
        before, after = map(float, re.search(r"(\S+) before, (\S+) after", printed).groups())
        assert after < before / 2
    first, second = (torch.load(f, weights_only=True) for f in tmp_path.glob("*/weights.pt"))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert len(list(tmp_path.glob("*/completion.png"))) == 2


def test_the_classifier_learns():
    script = SCRIPT.with_name("pointnet2_classifier.py")
    printed = subprocess.check_output([sys.executable, script, "--steps", "100"], text=True)
    assert int(re.search(r"(\d+)%", printed)[1]) >= 80


@pytest.fixture
def sweep(tmp_path):
    pointkit.write_points(tmp_path / "street.npy", street_sweep(0))
    return tmp_path / "street.npy"


def test_proposals_are_thinned_and_drawn_and_no_picture_is_overwritten(sweep, tmp_path):
    command = [sys.executable, SCRIPT.with_name("box_proposals.py"), sweep]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert int(re.match(r"kept 30 of 6000 proposals, which hold (\d+) points", printed)[1]) > 5000
    assert (tmp_path / "boxes.png").read_bytes().startswith(b"\x89PNG")
    assert b"exists" in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr


def test_the_u_net_learns_and_two_runs_end_with_the_same_weights(sweep):
    command = [sys.executable, SCRIPT.with_name("sparse_unet.py"), sweep, "--steps", "12"]
    first, second = (subprocess.check_output(command, text=True) for _ in range(2))
    learned, guessed = map(int, re.findall(r"(\d+)%", first))
    assert learned > guessed + 15
    assert first == second


def test_gauss_newton_finds_a_known_motion(sweep, tmp_path):
    translation, degrees = [0.6, -0.2, 0.05], [0.3, -0.2, 2]
    turned = Rotation.from_rotvec(degrees, degrees=True).apply(pointkit.read_points(sweep))
    pointkit.write_points(tmp_path / "next.npy", turned + translation)
    command = [sys.executable, SCRIPT.with_name("gauss_newton.py"), sweep, tmp_path / "next.npy"]
    found = re.findall(r"-?\d\.\d+", subprocess.check_output(command, text=True))
    np.testing.assert_allclose(np.array(found[:6], float), translation + degrees, atol=0.02)
