import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import pointkit
from pointkit import _core

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[2]


@pytest.fixture
def restore_settings():
    before = pointkit.build_info()
    yield
    _core.select_isa(before["isa"])
    pointkit.set_num_threads(before["threads"])


@pytest.fixture(params=pointkit.build_info()["isas"])
def every_isa(request, restore_settings):
    _core.select_isa(request.param)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("POINTKIT_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real scans: set POINTKIT_DATA")
    return folder


@pytest.fixture(params=["cpu"])
def device(request):
    return request.param
