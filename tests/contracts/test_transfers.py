"""Calls on CUDA tensors leave the host and the GPU apart. Fake tensors show that without a GPU."""

from contextlib import suppress

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import pointkit
import pointkit.torch
from contracts import for_each_record
from pointkit.compat import mmcv, openpcdet, pytorch3d
from support.tensors import dispatched, tensor_sample

pytestmark = pytest.mark.skipif(
    not (torch.backends.cuda.is_built() and hasattr(torch.Tag, "cudagraph_unsafe")),
    reason="this PyTorch cannot fake CUDA tensors, or has no tag for graphs",
)


class Trace(TorchDispatchMode):
    """Fails on a transfer or a wait of PyTorch's, and keeps the calls of our operators."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        results = function(*args, **(kwargs or {}))
        if function.namespace == "pointkit":
            self.calls.append((function, args, results))
            return results
        tensors = [t for t in tree_leaves((args, kwargs, results)) if torch.is_tensor(t)]
        devices = {t.device.type for t in tensors}
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*function.tags}
        is_by_integers = function is torch.ops.aten.index.Tensor and torch.bool not in {
            t.dtype for t in tensors
        }
        is_literal = function is torch.ops.aten.lift_fresh.default
        if "cuda" in devices and (len(devices) > 1 or is_literal or (waits and not is_by_integers)):
            raise RuntimeError(f"{function} transfers or waits")
        return results

    def uncaptured(self):
        return [f._opname for f, _, _ in self.calls if torch.Tag.cudagraph_unsafe in f.tags]

    def run_backward(self):
        """Autograd's engine needs a real device, so each rule is called as it would be."""
        for function, args, results in list(self.calls):
            operator, named = dispatched(function, args)
            if (rule := operator.torch.derivative) is None:
                continue
            wanted = {n for n, a in named.items() if torch.is_tensor(a) and a.is_floating_point()}
            outputs = dict(zip(operator.outputs, tree_leaves(results), strict=True))
            kept, varying = rule.keep(named | outputs)
            with suppress(NotImplementedError):  # the second derivatives of boxes
                cotangents = {name: torch.ones_like(outputs[name]) for name in varying}
                rule.vjp(kept, cotangents, wanted)


@pytest.fixture
def fakes():
    return FakeTensorMode(shape_env=ShapeEnv(), allow_non_fake_inputs=True)


def on_gpu(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="cuda")


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.cpu(),
        lambda x: x.sum().item(),
        lambda x: x.nonzero(),
        lambda x: torch.arange(2).to(x.device),
        lambda x: torch.as_tensor([1, 2], device=x.device),
    ],
)
def test_the_trace_sees_transfers(fakes, call):
    with fakes, Trace(), pytest.raises(RuntimeError, match="transfers or waits"):
        call(on_gpu(3))


@for_each_record
def test_an_operator_waits_only_if_its_record_says_so(record, fakes):
    tensors = tensor_sample(record, 8)
    with fakes, Trace() as trace:
        record(*(on_gpu(*tensor.shape, dtype=tensor.dtype) for tensor in tensors))
        forward = list(trace.calls)
        trace.run_backward()
    assert trace.uncaptured() == [call[0]._opname for call in forward if record.synchronizes]
    assert len(trace.calls) > 0


def test_calls_that_check_or_read_the_host_stay_out_of_compiled_graphs(fakes):
    with fakes, Trace() as trace:
        x, rows = on_gpu(2, 5, 3), on_gpu(2, dtype=torch.int64)
        pointkit.knn(x, x, 2, query_counts=rows)
        pointkit.coalesce_sparse(1, rows, rows.view(2, 1), x)
        assert trace.uncaptured() == []
        pointkit.knn(x, x, 2, query_counts=[5, 4])
        pointkit.gather_points(x, rows.view(2, 1), check_indices=True)
        pointkit.coalesce_sparse(1, rows, rows.view(2, 1), x, index_dtype=torch.int32)
    assert trace.uncaptured() == ["knn", "gather_points", "coalesce_sparse"]


@pytest.mark.parametrize("form", [list, torch.tensor])
def test_counts_on_the_host_are_never_copied(fakes, form):
    lengths, counts = form([5, 4]), form([6, 4])
    with fakes, Trace() as trace:
        x, stacked, weights = on_gpu(2, 5, 3), on_gpu(10, 3), on_gpu(2)
        pointkit.query_and_group(x, x, x, 1.0, 2, query_counts=lengths, point_counts=lengths)
        pytorch3d.knn_points(x, x, lengths, lengths, K=2, return_nn=True)
        pytorch3d.ball_query(x, x, lengths, lengths, K=2)
        pytorch3d.sample_farthest_points(x, lengths, K=[2, 3])
        pytorch3d.chamfer_distance(x, x, lengths, lengths, weights=weights)
        pytorch3d.chamfer_distance(x, x, lengths, lengths, x, x, weights, norm=1)
        openpcdet.QueryAndGroup(1.0, 2)(stacked, counts, stacked, counts, stacked)
        openpcdet.three_nn(stacked, counts, stacked, counts)
        openpcdet.stack_farthest_point_sample(stacked, counts, [2, 3])
        mmcv.ball_query(0, 1, 2, stacked, stacked, counts, counts)
        mmcv.QueryAndGroup(1.0, 2)(x, x)
        trace.run_backward()
    assert "query_and_group_grad" in trace.uncaptured()
