"""What a tiny call costs, beyond making its outputs."""

from functools import partial
from typing import Any

import numpy as np
import torch

import pointkit
from harness import Call, median_times, print_header, print_row, verdict


def tiny_calls() -> list[partial[Any]]:
    points, volume = np.ones((4, 3), np.float32), np.ones((1, 2, 2, 2), np.float32)
    rows, table, count = np.zeros(4, int), np.zeros((4, 2), int), np.array([4])
    weights, grouped = points[:, 0].copy(), np.ones((4, 3, 2), np.float32)
    pooled = pointkit.adaptive_max_pool3d(volume, 1)
    return [
        partial(pointkit.chamfer_distance, points, points),
        partial(pointkit.chamfer_distance_grad, points, points, rows, rows, weights, weights),
        partial(pointkit.chamfer_loss, points, points),
        partial(pointkit.stack_group_points, points, count, table, count),
        partial(pointkit.stack_group_points_grad, grouped, count, table, count, 4),
        partial(pointkit.adjacent_difference, rows),
        partial(pointkit.adaptive_max_pool3d, volume, 1),
        partial(pointkit.adaptive_max_pool3d_grad, *pooled, volume.shape),
        partial(pointkit.coalesce_sparse, 1, rows, table, points),
        partial(pointkit.knn, points, points, 2),
        partial(pointkit.ball_query, points, points, 1.0, 2),
        partial(pointkit.farthest_point_sample, points, 2),
        partial(pointkit.group_points, points, table),
        partial(pointkit.query_and_group, points, points, points, 1.0, 2),
        partial(pointkit.unique, rows),
        partial(pointkit.coalesce, table, points),
        partial(pointkit.voxelize, points, 1.0),
    ]


def described(result: Any) -> list[tuple[Any, Any]]:
    return [(a.shape, a.dtype) for a in (result if isinstance(result, tuple) else [result])]


def empty_arrays(call: Call) -> Call:
    outputs = described(call())
    return lambda: [np.empty(shape, dtype) for shape, dtype in outputs]


def empty_operator(call: partial[Any]) -> Call:
    """A `torch.library` operator that takes the same tensors, and only allocates the outputs."""
    outputs = described(call())
    tensors = [argument for argument in call.args if torch.is_tensor(argument)]

    def allocate(*_: Any) -> Any:
        results = tuple([torch.empty(shape, dtype=dtype) for shape, dtype in outputs])
        return results if len(results) > 1 else results[0]

    parameters = ", ".join(f"Tensor a{i}" for i in range(len(tensors)))
    schema = f"({parameters}) -> ({', '.join('Tensor' for _ in outputs)})"
    name = f"empty::{call.func.__name__}"
    return partial(
        torch.library.custom_op(name, allocate, mutates_args=(), schema=schema), *tensors
    )


def extra_microseconds(call: Call, baseline: Call) -> float:
    ours, empty = median_times(call, baseline, rounds=15, seconds=0.002, pause=0)
    return (ours - empty) * 1e6


def report_overhead() -> None:
    columns = "Operator", "NumPy (µs)", "", "PyTorch (µs)", ""
    print_header(
        "A tiny call, beyond an empty one (at most 10 µs on arrays, 25 on tensors)", *columns
    )
    for on_arrays in tiny_calls():
        tensors = [torch.from_numpy(a) if isinstance(a, np.ndarray) else a for a in on_arrays.args]
        on_tensors = partial(on_arrays.func, *tensors)
        cells = []
        for call, empty, most in ((on_arrays, empty_arrays, 10), (on_tensors, empty_operator, 25)):
            extra = extra_microseconds(call, empty(call))
            cells += [f"{extra:.1f}", verdict(extra <= most)]
        print_row(f"`{on_arrays.func.__name__}`", *cells)
