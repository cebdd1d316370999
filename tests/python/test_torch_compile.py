import io
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import pointkit
from support import python
from torch_support import normal, tensor_calls

# Exported programs store these, so a release may only add arguments with defaults at the end.
SCHEMAS = Path(__file__).with_name("torch_schemas.txt").read_text()


NOT_DIFFERENTIABLE = (
    r"(chamfer_\w+|knn|::group_points|weighted_gather)_grad|adjacent_diff|farthest|hard_"
)


class Everything(torch.nn.Module):
    def forward(self, x, y, volume, rows):
        found = pointkit.chamfer_distance(x * 2, y, index_dtype=torch.int32)
        loss = pointkit.chamfer_loss(x[None], y[None], squared=False, y_counts=[3])
        groups = pointkit.stack_group_points(y, [y.shape[0]], found.idx1[:, None], [x.shape[0]])
        pooled = pointkit.adaptive_max_pool3d(volume.transpose(-1, -2), (2, None, 3))
        runs = pointkit.adjacent_difference(rows).cumsum(0)
        merged = pointkit.coalesce_sparse(x.shape[0], runs, rows[:, None], x)
        whole = pointkit.adaptive_max_pool3d(volume, 1).values
        picks = pointkit.farthest_point_sample(y, x.shape[0])
        centres = pointkit.gather_points(y, picks)
        near = pointkit.knn(x, centres, 2)
        mixed = pointkit.weighted_gather(centres, near.idx, near.dist)
        balls = pointkit.group_points(y, pointkit.ball_query(x, y, 1.5, 2).idx)
        fused = pointkit.query_and_group(x, y, y, 1.5, 3, normalize=True).grouped
        parts = mixed, balls, fused, whole, found.dist2, loss, groups, pooled.values, merged.values
        return sum(part.sin().sum() for part in parts), pooled.indices, merged.indices


def inputs(n, device):
    clouds = normal(n, 3, device=device), normal(n + 6, 3, device=device)
    return *clouds, normal(2, 4, n + 1, n + 9, device=device), torch.arange(n, device=device) // 3


def assert_like_eager(function, arguments):
    def outcome(module):
        results = module(*arguments)
        return results, torch.autograd.grad(results[0], arguments[:3])

    torch.testing.assert_close(outcome(function), outcome(Everything()))


def dispatched_calls(device):
    """Each operator, with the arguments that reach the dispatcher."""
    calls = {}

    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.namespace == "pointkit":
                calls.setdefault(function, args)
            return function(*args, **(kwargs or {}))

    examples = tensor_calls(8, np.float32, device)
    with Record():
        for function, arguments in examples:
            function(*arguments)
        x, y = normal(4, 3, device=device), normal(5, 3, device=device)
        dist, idx = pointkit.knn(x, y, 2)
        mixed = pointkit.weighted_gather(y, idx, dist).sum() + pointkit.group_points(y, idx).sum()
        (pointkit.chamfer_loss(x, y) + mixed).backward()
    return calls


def test_opcheck_passes_for_every_operator(device):
    calls = dispatched_calls(device)
    assert sorted(str(function._schema) for function in calls) == SCHEMAS.splitlines()
    for function, arguments in calls.items():
        has_derivative = not re.search(NOT_DIFFERENTIABLE, function.name())
        leaves = [
            a.detach().requires_grad_(has_derivative and a.is_floating_point())
            if torch.is_tensor(a)
            else a
            for a in arguments
        ]
        assert set(torch.library.opcheck(function, tuple(leaves)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("imports", ["pointkit, torch", "torch, pointkit"])
def test_a_cold_process_compiles_one_graph_for_every_size(imports, device):
    # Inductor's code does not depend on the order of imports, and it takes long to compile.
    backend = "inductor" if imports.startswith("pointkit") else "aot_eager"
    code = f"""
import {imports}
import sys
from test_torch_compile import Everything, assert_like_eager, inputs
assert "pointkit.torch" not in sys.modules
compiled = torch.compile(Everything(), fullgraph=True, dynamic=True, backend="{backend}")
assert_like_eager(compiled, inputs(7, "{device}"))
torch._dynamo.config.error_on_recompile = True
assert_like_eager(compiled, inputs(40, "{device}"))
"""
    finished = python(code)
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("strict", [True, False])
def test_an_exported_program_is_saved_and_runs_on_other_sizes(strict, device):
    class Loss(torch.nn.Module):
        def forward(self, x, y, rows):
            merged = pointkit.coalesce_sparse(x.shape[0], rows, rows[:, None], x).values
            return pointkit.chamfer_loss(merged, y), pointkit.chamfer_distance(x, y)

    n, m = torch.export.Dim("n", max=9999), torch.export.Dim("m", max=9999)
    x, y, _, rows = inputs(7, device)
    shapes = ({0: n}, {0: m}, {0: n})
    program = torch.export.export(Loss(), (x, y, rows), dynamic_shapes=shapes, strict=strict)
    file = io.BytesIO()
    torch.export.save(program, file)
    x, y, _, rows = inputs(20, device)
    torch.testing.assert_close(torch.export.load(file).module()(x, y, rows), Loss()(x, y, rows))

    whole = torch.export.export(Everything(), inputs(7, device), strict=strict)
    assert_like_eager(whole.module(), inputs(7, device))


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
    def merge(points):
        voxels = pointkit.voxelize(points * 2, 0.5, reduce="max")
        columns = pointkit.coalesce(voxels.coords[:, :2], voxels.features, reduce="mean")
        hard = pointkit.hard_voxelize(points.detach(), 1, (-2, -2, -2, 2, 2, 2), 2, 9)
        heights = pointkit.unique(voxels.coords[:, 2]).values
        return columns.values.sin().sum(), hard.voxels, heights

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = torch.compile(merge, fullgraph=True, dynamic=True, backend="aot_eager")
        for points in (normal(50, 3, device=device), normal(90, 3, device=device)):
            results = [function(points) for function in (compiled, merge)]
            torch.testing.assert_close(*[(r, torch.autograd.grad(r[0], points)) for r in results])


def test_a_whole_step_with_graph_breaks_compiles():
    def step(x, y):
        pointkit.chamfer_loss(x * 2, y).backward()
        return pointkit.chamfer_distance(x.detach().numpy(), y.numpy()).idx1

    eager, compiled, y = normal(5, 3), normal(5, 3), normal(6, 3).detach()
    assert list(torch.compile(step, backend="eager")(compiled, y)) == list(step(eager, y))
    assert torch.equal(compiled.grad, eager.grad)
