import numpy as np
import pytest
from hypothesis import given, strategies as st

from pointkit import chamfer_distance, chamfer_distance_grad, chamfer_loss
from search import oracles
from support import (
    BFLOAT16,
    FLOATS,
    HALVES,
    assert_same_bits,
    assert_same_sums,
    floats,
    hostile,
    index_types,
    read_bin,
    seeds,
)
from support.oracles import sum_dtype

pytestmark = pytest.mark.usefixtures("every_back_end")


def random_pairs(rng, n, m, dtype, index_type=np.int64):
    idx1, idx2 = (
        rng.integers(-1, m, n).astype(index_type),
        rng.integers(-1, n, m).astype(index_type),
    )
    return idx1, idx2, rng.normal(size=n).astype(dtype), rng.normal(size=m).astype(dtype)


def check(x, y, *pairs):
    expected = oracles.chamfer_distance_grad(x, y, *pairs)
    actual = chamfer_distance_grad(x, y, *pairs)
    assert_same_sums(actual.grad_xyz1, expected[0].astype(x.dtype))
    assert_same_sums(actual.grad_xyz2, expected[1].astype(y.dtype))


def test_worked_example():
    grads = chamfer_distance_grad(
        [[0.0, 0], [2, 0]], [[1.0, 0], [5, 4]], [0, 0], [0, 1], [1.0, 1], [1.0, 1]
    )
    assert grads.grad_xyz1.tolist() == [[-4, 0], [-4, -8]]
    assert grads.grad_xyz2.tolist() == [[2, 0], [6, 8]]


@pytest.mark.parametrize("dims", [1, 2, 3, 4, 5, 9, 40])
@pytest.mark.parametrize("dtype", FLOATS)
def test_matches_the_oracle(dims, dtype):
    rng = np.random.default_rng(0)
    for n, m in [(0, 3), (1, 1), (2, 17), (1025, 33), (9000, 11_000)]:
        x, y = (rng.normal(size=(size, dims)).astype(dtype) for size in (n, m))
        check(x, y, *random_pairs(rng, n, m, dtype))


@given(
    seeds, st.integers(0, 60), st.integers(0, 60), st.integers(1, 6), floats, floats, index_types
)
def test_non_finite_points_and_mixed_dtypes(seed, n, m, dims, x_type, y_type, index_type):
    rng = np.random.default_rng(seed)
    x, y = hostile(rng, (n, dims), x_type), hostile(rng, (m, dims), y_type)
    check(x, y, *random_pairs(rng, n, m, sum_dtype(x, y), index_type))


@pytest.mark.parametrize(("dtype", "step"), [(np.float16, 2.0**-10), (BFLOAT16, 2.0**-7)])
@pytest.mark.parametrize("nudge", [2.0**-40, -(2.0**-40)])
def test_float64_rounds_to_half_once(dtype, step, nudge):
    # Through float32, both would become exact ties.
    y = np.array([[-(1 + step / 2 + nudge), -(1 + 3 * step / 2 + nudge)]])
    grad = chamfer_distance_grad(np.zeros((1, 2), dtype), y, [0], [-1], [0.5], [0.0]).grad_xyz1
    assert grad.tolist() == [[1 + step, 1 + 2 * step] if nudge > 0 else [1, 1 + step]]


def test_agrees_with_finite_differences_when_sizes_differ():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(7, 3)), rng.normal(size=(12, 3))]
    found = chamfer_distance(*clouds)
    grads = chamfer_distance_grad(
        *clouds, found.idx1, found.idx2, np.full(7, 1 / 7), np.full(12, 1 / 12)
    )
    before = chamfer_loss(*clouds)
    for cloud, grad in zip(clouds, grads, strict=True):
        for place in np.ndindex(cloud.shape):
            cloud[place] += 1e-7
            assert (chamfer_loss(*clouds) - before) / 1e-7 == pytest.approx(grad[place], abs=1e-5)
            cloud[place] -= 1e-7


def test_ragged_batches_equal_their_single_pairs_and_ignore_padding():
    rng = np.random.default_rng(0)
    counts = {"x_counts": [4, 0, 9, 2], "y_counts": [6, 5, 1, 0]}
    in_x, in_y = (np.arange(9) < np.array(lengths)[:, None] for lengths in counts.values())
    masks = [in_x, in_y] * 3
    x, y = rng.normal(size=(2, 4, 9, 3))
    arguments = [x, y, *chamfer_distance(x, y, **counts)[2:], *rng.normal(size=(2, 4, 9))]
    for array, real in zip(arguments, masks, strict=True):
        array[~real] = np.nan if array.dtype.kind == "f" else 99
    padded = chamfer_distance_grad(*arguments, **counts)
    stacked = chamfer_distance_grad(
        *(a[real] for a, real in zip(arguments, masks, strict=True)), **counts
    )
    singles = [
        oracles.chamfer_distance_grad(
            *(a[b][real[b]] for a, real in zip(arguments, masks, strict=True))
        )
        for b in range(4)
    ]
    for side, real in enumerate([in_x, in_y]):
        assert_same_bits(stacked[side], np.concatenate([single[side] for single in singles]))
        assert_same_bits(padded[side][real], stacked[side])
        assert not padded[side][~real].any()


@pytest.mark.parametrize("dtype", HALVES)
def test_halves_add_up_in_float32(dtype):
    x, y = np.ones((1, 1), dtype), np.zeros((5000, 1), dtype)
    grads = chamfer_distance_grad(
        x, y, [-1], np.zeros(5000, int), np.zeros(1, dtype), np.full(5000, 0.5, dtype)
    )
    assert_same_bits(grads.grad_xyz1, np.array([[5000]]).astype(dtype))


@pytest.mark.parametrize("bad", [2, -2, 2**33])
def test_a_bad_index_is_named_or_dropped(bad):
    x, y, weights = np.ones((1, 2, 3)), np.zeros((1, 2, 3)), np.ones((1, 2))
    with pytest.raises(IndexError, match=rf"idx2\[0, 1\] is {bad}, but xyz1 has 2 rows"):
        chamfer_distance_grad(x, y, [[0, 0]], [[0, bad]], weights, weights)
    dropped = chamfer_distance_grad(
        x, y, [[bad, 0]], [[0, bad]], weights, weights, check_indices=False
    )
    none = chamfer_distance_grad(x, y, [[-1, 0]], [[0, -1]], weights, weights)
    assert_same_bits(np.stack(dropped), np.stack(none))


def test_agrees_with_pytorch3d_on_kitti(data):
    expected = np.load(data / "expected" / "pytorch3d_kitti.npz")
    x = read_bin(data / "clouds" / "kitti_drive_frame0.bin")[::16]
    y = read_bin(data / "clouds" / "kitti_drive_frame1.bin")[::20]
    np.testing.assert_allclose(chamfer_loss(x, y), expected["chamfer_loss"], rtol=1e-6)
    found = chamfer_distance(x, y)
    weights = (np.full(len(cloud), 1 / len(cloud), np.float32) for cloud in (x, y))
    grads = chamfer_distance_grad(x, y, found.idx1, found.idx2, *weights)
    for grad, key in zip(grads, ["chamfer_grad_x", "chamfer_grad_y"], strict=True):
        np.testing.assert_allclose(grad, expected[key].reshape(-1, 3), rtol=1e-5, atol=1e-9)
