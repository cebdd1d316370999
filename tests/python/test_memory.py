"""Each in a process of its own, whose memory can be limited and measured."""

from support import python

PRELUDE = """
import resource, numpy as np, pointkit
from support import example_calls
def pages(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()
"""


def test_running_out_of_scratch_is_an_error_and_the_next_call_works():
    code = """
x = np.random.default_rng(0).random((3_000_000, 3), np.float32)
expected = pointkit.chamfer_loss(x[:50_000], x[-50_000:])
resource.setrlimit(resource.RLIMIT_AS, (pages(0) + 2**24, resource.RLIM_INFINITY))
for call in (lambda: pointkit.chamfer_loss(x, x), lambda: pointkit.farthest_point_sample(x, 2),
             lambda: pointkit.unique(x.ravel()), lambda: pointkit.voxelize(x, 0.5)):
    try:
        call()
    except MemoryError as error:
        print(str(error).partition(":")[0])
assert pointkit.chamfer_loss(x[:50_000], x[-50_000:]) == expected
"""
    finished = python(PRELUDE + code)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.split() == [
        "chamfer_loss",
        "farthest_point_sample",
        "unique",
        "voxelize",
    ]


def test_ten_thousand_calls_of_each_operator_leak_nothing():
    code = """
import contextlib
calls = example_calls(8, np.float32)
x = calls[0][1][0]
calls += [(pointkit.Index, (x,)), (pointkit.voxelize, (x, 1e-30)), (pointkit.knn, (x, x.T, 1))]
def repeat(times):
    for function, arguments in calls * times:
        with contextlib.suppress(ValueError):
            function(*arguments)
    return pages(1)
for _ in range(10):
    before = repeat(100)
for _ in range(100):
    after = repeat(100)
print(after - before)
"""
    # The least that one allocation in each call of one operator would add.
    assert int(python(PRELUDE + code).stdout) < 10_000 * 16
