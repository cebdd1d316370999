import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from scipy.spatial import cKDTree

from pointkit import compare, read_points
from support import seeds

PREDICTION, TRUTH = (
    np.float32([[0, 0, 0], [1, 0, 0], [0, 2, 0]]),
    np.float32([[0, 0, 0], [4, 4, 0]]),
)


def assert_like_scipy(prediction, truth, threshold, tolerance):
    kept = [cloud[np.isfinite(cloud).all(axis=1)] for cloud in (prediction, truth)]
    a, b = cKDTree(kept[1]).query(kept[0])[0], cKDTree(kept[0]).query(kept[1])[0]
    found = compare(prediction, truth, thresholds=[threshold])
    expected = (
        a.mean(),
        b.mean(),
        (a.mean() + b.mean()) / 2,
        (a**2).mean() + (b**2).mean(),
        max(*a, *b),
    )
    assert found[:5] == pytest.approx(expected, tolerance)
    assert found[5:9] == (len(a), len(b), len(prediction) - len(a), len(truth) - len(b))
    assert found[9:11] == ({threshold: np.mean(a < threshold)}, {threshold: np.mean(b < threshold)})


def test_the_published_conventions():
    found = compare(PREDICTION, TRUTH, thresholds=[1.5, 1])
    assert (found.chamfer_l1, found.chamfer_l2) == pytest.approx((1.618034, 11.666667))
    assert found.fscore == pytest.approx({1.5: 4 / 7, 1: 0.4})
    assert compare(PREDICTION, TRUTH + 9, thresholds=[1]).fscore == {1: 0}


@given(seeds, st.integers(1, 300), st.integers(1, 300), st.sampled_from([np.float32, np.float64]))
def test_metrics_match_scipy_without_the_points_that_are_not_finite(seed, n, m, dtype):
    rng = np.random.default_rng(seed)
    prediction, truth = (rng.normal(size=(size, 3)).astype(dtype) for size in (n, m))
    prediction[1::7, 0], truth[2::5, 2] = np.nan, np.inf
    assert_like_scipy(prediction, truth, 0.4, 1e-6)


def test_a_survey_is_scored_in_float64(data):
    points = read_points(data / "clouds" / "aerial_autzen.las")
    assert_like_scipy(points[::2], points[1::2], 1.2345, 1e-12)


def test_tensors_give_the_numbers_of_arrays(device):
    tensors = [
        torch.tensor(cloud, device=device, requires_grad=True) for cloud in (PREDICTION, TRUTH)
    ]
    assert compare(*tensors, thresholds=[1]) == compare(PREDICTION, TRUTH, thresholds=[1])


@pytest.mark.parametrize(
    ("prediction", "truth", "threshold", "message"),
    [
        (PREDICTION[:0], TRUTH, 1, "the prediction has no finite points"),
        (PREDICTION, TRUTH * np.nan, 1, "the truth has no finite points"),
        (PREDICTION[None], TRUTH[None], 1, "must have shapes"),
        (PREDICTION * 1e30, TRUTH, 1, "overflows float32"),
        (PREDICTION, TRUTH, 0, "a threshold must be positive"),
        (PREDICTION, TRUTH, np.nan, "a threshold must be positive"),
    ],
)
def test_errors_name_their_cause(prediction, truth, threshold, message):
    with pytest.raises(ValueError, match=f"compare: .*{message}"):
        compare(prediction, truth, thresholds=[threshold])


def test_a_wrong_dtype_is_named_as_the_caller_knows_it():
    with pytest.raises(TypeError, match=r"^compare: truth must be float"):
        compare(PREDICTION, TRUTH.astype(int))
