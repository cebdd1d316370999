from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pointkit
from contracts import RECORDS
from pointkit import _core
from support import FLOATS, python


def samples(size, dtype):
    return [(record, record.arrays(size, dtype)) for record in RECORDS]


def all_bytes(calls):
    return [result.tobytes() for record, arrays in calls for result in record(*arrays)]


@pytest.mark.usefixtures("restore_settings")
@pytest.mark.parametrize("dtype", FLOATS)
def test_same_bits_for_every_instruction_set_and_thread_count(dtype):
    calls = samples(20_000, dtype)
    for record, arguments in calls:
        for array in arguments:
            # A convolution would spread these over every gradient of its weights.
            if array.dtype == dtype and not record.may_fuse:
                array.flat[::997] = [np.nan, -np.nan, np.inf, -np.inf]
    exact, fused = ([call for call in calls if call[0].may_fuse == kind] for kind in (False, True))
    everywhere = all_bytes(exact)
    for isa in pointkit.build_info()["isas"]:
        _core.select_isa(isa)
        expected = everywhere + all_bytes(fused)
        for threads in (1, 2, 3, 8):
            pointkit.set_num_threads(threads)
            assert pointkit.get_num_threads() == threads
            assert all_bytes(exact + fused) == expected


def test_calls_from_several_python_threads():
    calls = samples(5000, np.float32)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(all_bytes, [calls] * 8)) == [all_bytes(calls)] * 8


def test_the_environment_chooses_the_instruction_set_and_threads():
    code = "import pointkit; info = pointkit.build_info(); print(info['isa'], info['threads'])"
    for isa in pointkit.build_info()["isas"]:
        assert python(code, POINTKIT_ISA=isa, OMP_NUM_THREADS="3").stdout.split() == [isa, "3"]
    refused = python("import pointkit; pointkit.adjacent_difference([1])", POINTKIT_ISA="mmx")
    assert "ValueError: POINTKIT_ISA is 'mmx', but this machine runs" in refused.stderr


FORK = """
import os, signal, numpy as np
def use_pointkit():
    import pointkit
    pointkit.set_num_threads(2)
    assert pointkit.adjacent_difference(np.arange(10**6)).sum() == 10**6 - 1
{parent}
if os.fork() == 0:
    signal.alarm(30)
    use_pointkit()
    os._exit(0)
print(os.wait()[1])
"""


@pytest.mark.parametrize(
    "parent", ["use_pointkit()", "import torch; torch.set_num_threads(2); torch.ones(10**7).exp()"]
)
def test_a_child_forked_after_threaded_work_does_not_hang(parent):
    assert python(FORK.format(parent=parent)).stdout.strip() == "0"
