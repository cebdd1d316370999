"""Sizes past 32 bits, which need up to 10 GiB."""

import numpy as np
import pytest

import pointkit
from search import oracles as search_oracles
from support import assert_same_bits

pytestmark = pytest.mark.large


def test_grouping_past_two_to_the_31_elements():
    centres, channels, slots = 2**20 + 3, 128, 16
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100, channels)).astype(np.float16)
    indices = rng.integers(0, 99, (centres, slots), np.int32)
    indices[-1, -1] = 99
    y = pointkit.stack_group_points(features, [100], indices, [centres])
    assert y.size > 2**31
    for rows in (slice(None, None, 1009), slice(-100, None)):
        assert_same_bits(y[rows], features[indices[rows]].transpose(0, 2, 1))
    grad = pointkit.stack_group_points_grad(y, [100], indices, [centres], 100)
    assert_same_bits(grad[99], features[99])


def test_pooling_a_volume_past_two_to_the_31_elements():
    x = np.zeros((1, 2049, 1024, 1024), np.float16)
    x[0, -1, -1, -2] = 1
    pooled = pointkit.adaptive_max_pool3d(x, (2, 2, 2))
    assert pooled.indices[0, 1, 1, 1] == x.size - 2


def test_chamfer_of_twenty_million_points():
    x, y = np.random.default_rng(0).random((2, 20_000_000, 3), np.float32)
    result = pointkit.chamfer_distance(x, y)
    dist, idx = search_oracles.nearest(x[-3:], y)
    assert_same_bits(result.dist1[-3:], dist)
    assert_same_bits(result.idx1[-3:], idx)
