"""Each in a process of its own, whose memory can be limited and measured."""

import pytest

from support import output_of

PRELUDE = """
import resource, numpy as np, pointkit
def pages(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()
def leave(megabytes, limit=resource.RLIMIT_AS, field=0):
    resource.setrlimit(limit, (pages(field) + megabytes * 2**20, resource.RLIM_INFINITY))
def gathered(megabytes, library=np):
    row = library.ones((1, 2**17), dtype=library.float64)
    return pointkit.gather_points(row, library.zeros(megabytes, dtype=int))
"""


def test_running_out_of_scratch_is_an_error_and_the_next_call_works():
    code = """
x = np.random.default_rng(0).random((4_000_000, 3), np.float32)
expected = pointkit.chamfer_loss(x[:50_000], x[-50_000:])
leave(16)
for call in (lambda: pointkit.chamfer_loss(x, x), lambda: pointkit.farthest_point_sample(x, 2),
             lambda: pointkit.unique(x.ravel()), lambda: pointkit.voxelize(x, 0.5)):
    try:
        call()
    except MemoryError as error:
        print(str(error).partition(":")[0])
assert pointkit.chamfer_loss(x[:50_000], x[-50_000:]) == expected
"""
    assert output_of(PRELUDE + code).split() == [
        "chamfer_loss",
        "farthest_point_sample",
        "unique",
        "voxelize",
    ]


def test_ten_thousand_calls_of_each_operator_leak_nothing():
    code = """
from contracts import RECORDS
calls = [(record, record.arrays(8, np.float32)) for record in RECORDS]
x = np.ones((8, 3))
calls.append((pointkit.Index, (x,)))
refused = [(pointkit.voxelize, (x, 1e-30)), (pointkit.knn, (x, x.T, 1))]
def repeat(times):
    for function, arguments in calls * times:
        function(*arguments)
    for function, arguments in refused * times:
        try:
            function(*arguments)
        except ValueError:
            continue
        raise AssertionError(f"{function.__name__} took bad input")
    return pages(1)
for _ in range(10):
    before = repeat(100)
for _ in range(100):
    after = repeat(100)
print(after - before)
"""
    # The least that one allocation in each call of one operator would add.
    assert int(output_of(PRELUDE + code)) < 10_000 * 16


@pytest.mark.parametrize("library", ["np", "__import__('torch')"])
def test_a_result_needs_no_more_address_space_than_its_size(library):
    code = (
        f"library = {library}; gathered(1, library); leave(275); print(len(gathered(260, library)))"
    )
    assert output_of(PRELUDE + code) == "260"


def test_memory_that_any_thread_has_freed_serves_a_larger_result():
    code = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(1) as other:
    for size in (50, 60, 70):
        other.submit(lambda: len(gathered(size))).result()
    gathered(1)
    leave(20)
    print(len(gathered(150)))
"""
    assert output_of(PRELUDE + code) == "150"


@pytest.mark.parametrize("limit", ["resource.RLIMIT_AS, 0", "resource.RLIMIT_DATA, 5"])
def test_under_a_limit_freed_results_leave_room_for_numpy(limit):
    code = f"""
gathered(1)
leave(400, {limit})
for size in (90, 110, 130):
    gathered(size)
print(len(np.empty((300, 2**20), np.uint8)))
"""
    assert output_of(PRELUDE + code) == "300"


def test_threads_that_cannot_start_are_done_without():
    code = """
x = np.random.default_rng(0).random((100_000, 3), np.float32)
pointkit.set_num_threads(1)
expected = pointkit.chamfer_loss(x, x + 1)
pointkit.set_num_threads(1024)
leave(100)
print([bool(pointkit.chamfer_loss(x, x + 1) == expected) for _ in range(3)])
"""
    assert output_of(PRELUDE + code) == "[True, True, True]"
