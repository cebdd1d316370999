import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import pointkit
import support
from pointkit import _core
from support.tensors import send_arrays_to

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture
def restore_settings():
    before = pointkit.build_info()
    yield
    _core.select_isa(before["isa"])
    pointkit.set_num_threads(before["threads"])


HAS_GPU = pointkit.build_info()["cuda"] and torch.cuda.is_available()
CUDA = pytest.param("cuda", marks=pytest.mark.gpu)
# The rehearsal of the GPU check runs each test that takes a device, to see what it imports.
GPU = "cpu" if "POINTKIT_REHEARSE" in os.environ else "cuda"


def pytest_runtest_setup(item):
    is_rehearsed = GPU == "cpu" and {"device", "every_back_end"} & {*item.fixturenames}
    if item.get_closest_marker("gpu") and not (HAS_GPU or is_rehearsed):
        (pytest.fail if "POINTKIT_REQUIRE_GPU" in os.environ else pytest.skip)("no GPU")


@pytest.fixture(autouse=True)
def _tell_the_oracles(request, monkeypatch):
    monkeypatch.setattr(support, "is_for_a_gpu", bool(request.node.get_closest_marker("gpu")))


@pytest.fixture(params=[*pointkit.build_info()["isas"], CUDA])
def every_back_end(request, restore_settings, monkeypatch):
    if request.param == "cuda":
        send_arrays_to(GPU, monkeypatch)
    else:
        _core.select_isa(request.param)


@pytest.fixture(params=["cpu", CUDA])
def device(request):
    return GPU if request.param == "cuda" else "cpu"


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("POINTKIT_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real scans: set POINTKIT_DATA")
    return folder


@pytest.fixture
def deterministic():
    """This also fills new tensors with NaN, so that an element left unwritten shows."""
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)
