"""`absolute=True`, labels as features, and a batch vector in place of counts."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from numpy.testing import assert_array_equal

import pointkit


def searches(points, n, boxes, m):
    """Each call, with the counts of its rows and of what they index."""
    query, pair = boxes[:, :3], {"query_counts": m, "point_counts": n}
    held = {"box_counts": m, "point_counts": n}
    return [
        (lambda **o: pointkit.knn(query, points, 3, **pair, **o).idx, m, n),
        (lambda **o: pointkit.ball_query(query, points, 0.4, 3, **pair, **o).idx, m, n),
        (lambda **o: pointkit.farthest_point_sample(points, m, counts=n, **o), m, n),
        (lambda **o: pointkit.farthest_point_sample(points, 2, counts=n, **o), [2] * len(n), n),
        (lambda **o: pointkit.box_query(boxes, points, 3, **held, **o).idx, m, n),
        (lambda **o: pointkit.points_in_boxes(points, boxes, **held, **o), n, m),
    ]


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
@given(counts=st.lists(st.tuples(st.integers(0, 20), st.integers(0, 6)), min_size=1, max_size=4))
def test_absolute_indices_are_relative_ones_after_their_clouds_start(convert, counts):
    rng, (n, m) = np.random.default_rng(0), np.transpose(counts).tolist()
    points, boxes = convert(rng.random((sum(n), 3))), convert(rng.random((sum(m), 7)))
    for search, rows, indexed in searches(points, n, boxes, m):
        relative = np.asarray(search()).T
        starts = np.repeat(np.cumsum(indexed) - indexed, rows)
        found = np.asarray(search(absolute=True, index_dtype=np.int32)).T
        assert_array_equal(found, np.where(relative < 0, -1, relative + starts))
        assert found.dtype == np.int32


def test_absolute_with_an_index_in_a_batch_and_compiled():
    points, counts = torch.arange(4.0)[:, None], torch.tensor([2, 2])
    index = pointkit.Index(points, counts=counts)

    def search(points, searched, **counts):
        return pointkit.knn(points, searched, 1, absolute=True, **counts).idx.flatten()

    assert search(points, index, query_counts=counts).tolist() == [0, 1, 2, 3]
    both = {"query_counts": counts, "point_counts": counts}
    compiled = torch.compile(search, backend="aot_eager", fullgraph=True)
    assert compiled(points, points, **both).tolist() == [0, 1, 2, 3]
    assert search(*[points.view(2, 2, 1)] * 2, **both).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int16", "int32", "int64"])
def test_labels_are_gathered_bit_for_bit(convert, dtype):
    rng = np.random.default_rng(0)
    labels = rng.integers(-(2**63), 2**63, (1, 40, 19))
    labels = (labels > 0) if dtype == "bool" else labels.astype(dtype)
    idx = rng.integers(-1, 40, (1, 70, 3))
    expected = np.pad(labels[0], [(0, 1), (0, 0)])[idx]
    planes = convert(labels.transpose(0, 2, 1))
    for found, wanted in [
        (pointkit.group_points(convert(labels), convert(idx)), expected),
        (
            pointkit.group_points(planes, convert(idx), channels_first=True),
            np.moveaxis(expected, 3, 1),
        ),
        (pointkit.gather_points(convert(labels), convert(idx[..., 0])), expected[:, :, 0]),
    ]:
        assert_array_equal(np.asarray(found), wanted, strict=True)


@pytest.mark.parametrize("batch", [[0, 0, 0, 1], [0, 1, 2, 3], [0, 0, 0, 0]])
def test_a_batch_vector_in_place_of_counts_is_told_of_bincount(batch):
    with pytest.raises(ValueError, match="bincount"):
        pointkit.farthest_point_sample(np.zeros((4, 3)), 1, counts=batch)
