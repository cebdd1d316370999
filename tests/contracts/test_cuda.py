"""What only a real GPU can show."""

import gc

import pytest
import torch

import pointkit
from contracts import RECORDS
from support.tensors import normal, tensor_sample

pytestmark = pytest.mark.gpu


def everything(calls, x, y):
    """Every operator, and a training step with counts from the host."""
    results = [result for record, tensors in calls for result in record(*tensors)]
    loss = pointkit.chamfer_loss(x, y, x_counts=[3000, 2000], y_counts=[1500, 2500])
    return [*results, loss.detach(), *torch.autograd.grad(loss, x)]


@pytest.fixture
def work():
    clouds = (normal(n, 3, device="cuda", dtype=torch.float32) for n in (5000, 4000))
    return [(record, tensor_sample(record, 5000, "cuda")) for record in RECORDS], *clouds


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_two_runs_give_the_same_bits(work):
    assert_identical(everything(*work), everything(*work))


def test_a_graph_captures_a_step_and_replays_it_on_new_data(work):
    """A sync fails the capture, and work on another stream is missing from the replay."""
    work = [call for call in work[0] if not call[0].synchronizes], *work[1:]
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        everything(*work)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        captured = everything(*work)
    work[1].detach().mul_(2)
    torch.cuda.synchronize()
    for result in captured:
        result.fill_(77)
    graph.replay()
    assert_identical(captured, everything(*work))


def test_scratch_is_pytorchs_and_is_given_back():
    x = torch.rand(100_000, 3, device="cuda")
    gc.collect()
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    pointkit.chamfer_loss(x, x).item()
    assert torch.cuda.memory_allocated() == before
    assert 2 * len(x) * 16 < torch.cuda.max_memory_allocated() - before < 2 * len(x) * 64


def test_a_bad_index_counts_as_none_unless_it_is_checked():
    features, indices = torch.ones(2, 1, device="cuda"), torch.tensor([[1, 2**40]], device="cuda")
    assert pointkit.stack_group_points(features, [2], indices, [1]).tolist() == [[[1, 0]]]
    with pytest.raises(IndexError, match=r"indices\[0, 1\] is 1099511627776"):
        pointkit.stack_group_points(features, [2], indices, [1], check_indices=True)


def test_mixing_devices_is_an_error():
    x = torch.ones(2, 3)
    with pytest.raises(ValueError, match="y is on cuda:0, but x is on cpu"):
        pointkit.chamfer_loss(x, x.cuda())


def test_a_call_runs_on_its_tensors_device_and_leaves_the_current_one():
    if torch.cuda.device_count() < 2:
        pytest.skip("one GPU")
    assert pointkit.adjacent_difference(torch.arange(3, device="cuda:1")).tolist() == [0, 1, 1]
    assert torch.cuda.current_device() == 0


def test_grouping_and_flags_past_two_to_the_31_elements():
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB")
    centres = 2**20 + 3
    features = torch.arange(2 * 128, dtype=torch.float16, device="cuda").view(2, 128)
    indices = torch.zeros(centres, 16, dtype=torch.int32, device="cuda")
    indices[-1, -1] = 1
    y = pointkit.stack_group_points(features, [2], indices, [centres])
    assert_identical(y[-1, :, -2:], features.T)
    assert pointkit.adjacent_difference(y)[-1, -1].tolist() == [1] + [0] * 14 + [1]
    assert_identical(
        pointkit.stack_group_points_grad(y, [2], indices, [centres], 2)[1], features[1]
    )
