import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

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
