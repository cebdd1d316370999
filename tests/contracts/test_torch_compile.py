import io

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import pointkit
from contracts import RECORDS
from pointkit import _core
from support import python
from support.tensors import leaves, normal


def loss_of(results):
    return sum(r.nan_to_num(posinf=0).sin().sum() for r in results if r.is_floating_point())


class Everything(torch.nn.Module):
    """The operators that wait for the sizes of their outputs, or those that do not."""

    def __init__(self, waiting=False):
        super().__init__()
        self.records = [record for record in RECORDS if record.synchronizes == waiting]

    def inputs(self, size, device):
        return tuple(leaves(record, size, device) for record in self.records)

    def forward(self, *inputs):
        results = []
        for record, tensors in zip(self.records, inputs):  # noqa: B905 - PyTorch 2.4 cannot trace it
            results += [*record(*tensors)]
        return loss_of(results), [result for result in results if not result.is_floating_point()]

    def assert_is_matched_by(self, other, size, device):
        inputs = self.inputs(size, device)
        wanted = [tensor for tensors in inputs for tensor in tensors if tensor.requires_grad]
        outcomes = [(r, torch.autograd.grad(r[0], wanted)) for r in (other(*inputs), self(*inputs))]
        torch.testing.assert_close(*outcomes)


def dispatched_calls(device):
    """Each operator's arguments at the dispatcher, and whether it has a derivative."""
    calls = {}

    class Watch(TorchDispatchMode):
        def __init__(self, has_derivative):
            super().__init__()
            self.has_derivative = has_derivative

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.namespace == "pointkit" and (self.has_derivative or function not in calls):
                calls[function] = args, self.has_derivative
            return function(*args, **(kwargs or {}))

    for record in RECORDS:
        tensors = leaves(record, 8, device)
        with Watch(record.differentiable):
            record(*(tensor.detach() for tensor in tensors))
            loss = loss_of(record(*tensors))
        if record.differentiable:
            with Watch(has_derivative=False):
                loss.backward()
    return calls


def test_every_operator_is_reached_from_a_record():
    assert sorted(function._opname for function in dispatched_calls("cpu")) == list(_core.KERNELS)


def test_opcheck_passes_for_every_operator(device):
    for function, (arguments, has_derivative) in dispatched_calls(device).items():
        given = [
            a.detach().requires_grad_(has_derivative and a.is_floating_point())
            if torch.is_tensor(a)
            else a
            for a in arguments
        ]
        assert set(torch.library.opcheck(function, tuple(given)).values()) == {"SUCCESS"}


def test_options_and_host_counts_that_follow_the_sizes_compile(device):
    def step(x, y):
        found = pointkit.chamfer_distance(x * 2, y, index_dtype=torch.int32)
        loss = pointkit.chamfer_loss(x[None], y[None], squared=False, y_counts=[3])
        groups = pointkit.stack_group_points(y, [y.shape[0]], found.idx1[:, None], [x.shape[0]])
        fused = pointkit.query_and_group(x, y, y, 1.5, 3, normalize=True).grouped
        whole = pointkit.adaptive_max_pool3d(x.T[None, None], 1).values
        voxels = pointkit.voxelize(x * 2, 0.5, reduce="max")
        columns = pointkit.coalesce(voxels.coords[:, :2], voxels.features, reduce="mean").values
        return loss_of([loss, groups, fused, whole, columns]), pointkit.unique(voxels.coords[:, 2])

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = torch.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
        for size in (50, 90):
            clouds = normal(size, 3, device=device), normal(size + 6, 3, device=device)
            results = [function(*clouds) for function in (compiled, step)]
            torch.testing.assert_close(*[(r, torch.autograd.grad(r[0], clouds)) for r in results])


@pytest.mark.parametrize("imports", ["pointkit, torch", "torch, pointkit"])
def test_a_cold_process_compiles_one_graph_for_every_size(imports, device):
    # Inductor's code does not depend on the order of imports, and it takes long to compile.
    backend = "inductor" if imports.startswith("pointkit") else "aot_eager"
    code = f"""
import {imports}
import sys
from contracts.test_torch_compile import Everything
assert "pointkit.torch" not in sys.modules
compiled = torch.compile(Everything(), fullgraph=True, dynamic=True, backend="{backend}")
Everything().assert_is_matched_by(compiled, 200, "{device}")
torch._dynamo.config.error_on_recompile = True
Everything().assert_is_matched_by(compiled, 400, "{device}")
"""
    finished = python(code)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("strict", [True, False])
def test_an_exported_program_is_saved_and_runs_on_other_sizes(strict, device):
    class Loss(torch.nn.Module):
        def forward(self, x, y, rows):
            merged = pointkit.coalesce_sparse(x.shape[0], rows, rows[:, None], x).values
            return pointkit.chamfer_loss(merged, y), pointkit.chamfer_distance(x, y)

    def inputs(n):
        clouds = normal(n, 3, device=device), normal(n + 6, 3, device=device)
        return *clouds, torch.arange(n, device=device) // 3

    n, m = torch.export.Dim("n", max=9999), torch.export.Dim("m", max=9999)
    x, y, rows = inputs(7)
    shapes = ({0: n}, {0: m}, {0: n})
    program = torch.export.export(Loss(), (x, y, rows), dynamic_shapes=shapes, strict=strict)
    file = io.BytesIO()
    torch.export.save(program, file)
    x, y, rows = inputs(20)
    torch.testing.assert_close(torch.export.load(file).module()(x, y, rows), Loss()(x, y, rows))

    whole = torch.export.export(Everything(), Everything().inputs(7, device), strict=strict)
    Everything().assert_is_matched_by(whole.module(), 7, device)


def test_a_row_count_that_depends_on_the_data_compiles():
    def merge(keys, values):
        runs = pointkit.adjacent_difference(keys).cumsum(0)
        count = (runs[-1] + 1).item()
        torch._check(count > 0)
        return pointkit.coalesce_sparse(count, runs, keys[:, None], values).values

    with torch._dynamo.config.patch(capture_scalar_outputs=True):
        compiled = torch.compile(merge, fullgraph=True, backend="aot_eager")
        values = torch.ones(3, requires_grad=True)
        merged = compiled(torch.tensor([4, 4, 7]), values)
    merged.square().sum().backward()
    assert (merged.tolist(), values.grad.tolist()) == ([2, 1], [4, 4, 2])


def test_operators_that_find_their_sizes_compile_into_one_graph(device):
    module = Everything(waiting=True)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = torch.compile(module, fullgraph=True, dynamic=True, backend="aot_eager")
        for size in (50, 90):
            module.assert_is_matched_by(compiled, size, device)


def test_a_whole_step_with_graph_breaks_compiles():
    def step(x, y):
        pointkit.chamfer_loss(x * 2, y).backward()
        return pointkit.chamfer_distance(x.detach().numpy(), y.numpy()).idx1

    eager, compiled, y = normal(5, 3), normal(5, 3), normal(6, 3).detach()
    assert list(torch.compile(step, backend="eager")(compiled, y)) == list(step(eager, y))
    assert torch.equal(compiled.grad, eager.grad)
