import numpy as np
import pytest

from pointkit import chamfer_loss
from search import oracles
from support import FLOATS
from support.oracles import sum_dtype

pytestmark = pytest.mark.usefixtures("every_back_end")

PREDICTION = np.array([[0.0, 0, 0], [1, 0, 0], [0, 2, 0]])
TRUTH = np.array([[0.0, 0, 0], [4, 4, 0]])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 11.666667),
        ({"directions": "mean"}, 5.833333),
        ({"directions": "x_to_y"}, 1.666667),
        ({"squared": False}, 3.236068),
        ({"squared": False, "directions": "mean"}, 1.618034),
    ],
)
def test_published_conventions(options, expected, dtype):
    x, y = PREDICTION.astype(dtype), TRUTH.astype(dtype)
    loss = chamfer_loss(x, y, **options)
    assert type(loss) is sum_dtype(x)
    assert loss == pytest.approx(expected, rel=1e-6)
    assert chamfer_loss(x, y, reduction="none", **options) == loss


def test_a_pair_with_an_empty_side_is_left_out_of_the_mean():
    x, y = np.random.default_rng(0).normal(size=(2, 3, 45, 3))
    pairs = [oracles.chamfer_distance(x[b, :n], y[b]) for b, n in ((0, 4), (2, 45))]
    first, last = (pair[0].mean() + pair[1].mean() for pair in pairs)
    padded = (x, y, {"x_counts": [4, 0, 45]})
    stacked = (
        np.concatenate([x[0, :4], x[2]]),
        y.reshape(-1, 3),
        {**padded[2], "y_counts": [45] * 3},
    )
    for a, b, counts in (padded, stacked):
        assert chamfer_loss(a, b, reduction="none", **counts) == pytest.approx([first, 0, last])
        assert chamfer_loss(a, b, reduction="sum", **counts) == pytest.approx(first + last)
        assert chamfer_loss(a, b, **counts) == pytest.approx((first + last) / 2)


@pytest.mark.parametrize(
    "shapes", [((0, 3), (5, 3)), ((2, 0, 3), (2, 0, 3)), ((0, 4, 3), (0, 5, 3))]
)
def test_nothing_but_empty_pairs_gives_zero(shapes):
    assert chamfer_loss(*map(np.ones, shapes)) == 0


def test_a_non_finite_point_shows_in_the_loss():
    assert np.isnan(chamfer_loss(np.array([[0, 0, np.inf], [0, 0, 0]]), TRUTH))


def test_float32_adds_up_in_float64():
    x = np.float32([4096] + [1] * 1023)[:, None]
    assert chamfer_loss(x, np.float32([[0]]), directions="x_to_y") == np.float32(
        (2**24 + 1023) / 1024
    )
