"""Checks of a function of tensors under every kind of differentiation, and under vmap."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, jvp, vmap
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

FOLDS = hasattr(torch.library, "register_vmap")
needs_folding = pytest.mark.skipif(not FOLDS, reason="PyTorch 2.4 always loops")


class Calls(TorchDispatchMode):
    """Lists the calls that reach our kernels."""

    def __init__(self):
        super().__init__()
        self.names, self.shapes = [], []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "pointkit":
            self.names.append(function._opname)
            self.shapes += [a.shape for a in args if torch.is_tensor(a)]
        return function(*args, **(kwargs or {}))


def noise(like, *leading, seed=0):
    values = torch.randn(*leading, *like.shape, generator=torch.Generator().manual_seed(seed))
    return values.to(like)


def as_one_vector(function, tensors):
    """The function of those tensors that require a gradient, and they, each as one vector."""
    leaves = [t for t in tensors if t.requires_grad]

    def flat(vector):
        parts = iter(vector.split([leaf.numel() for leaf in leaves]))
        given = [next(parts).reshape(t.shape) if t.requires_grad else t for t in tensors]
        results = [y for y in tree_leaves(function(*given)) if torch.is_tensor(y)]
        joined = torch.cat([y.reshape(y.numel()) for y in results if y.is_floating_point()])
        return joined.where(joined != torch.inf, 0)

    return flat, torch.cat([leaf.detach().flatten() for leaf in leaves])


def assert_has_every_derivative(function, tensors, only_once=False):
    """Autograd against finite differences, and then torch.func against autograd."""
    flat, x = as_one_vector(function, tensors)
    x = x + noise(x) / 100  # away from ties
    leaf, directions = x.clone().requires_grad_(), noise(x, 2, seed=1)
    assert gradcheck(flat, leaf, fast_mode=True, check_forward_ad=True)

    def loss(vector):
        return flat(vector).sin().sum()

    def along(function, direction):
        return lambda vector: jvp(function, (vector,), (direction,))[1]

    def for_each_direction(function):
        return vmap(function)(directions)

    (first,) = torch.autograd.grad(loss(leaf), leaf, create_graph=True)
    torch.testing.assert_close(grad(loss)(x), first)
    torch.testing.assert_close(for_each_direction(lambda v: along(loss, v)(x)), directions @ first)
    if only_once:
        return

    assert gradgradcheck(flat, leaf, fast_mode=True, check_fwd_over_rev=True)
    bends = [torch.autograd.grad(first @ v, leaf, create_graph=True)[0] for v in directions]
    second, (u, _) = torch.stack(bends), directions
    for found, expected in [
        (for_each_direction(lambda v: along(grad(loss), v)(x)), second),
        (for_each_direction(lambda v: grad(along(loss, v))(x)), second),
        (for_each_direction(lambda v: grad(lambda y: grad(loss)(y) @ v)(x)), second),
        (for_each_direction(lambda v: along(along(loss, v), u)(x)), second @ u),
    ]:
        torch.testing.assert_close(found, expected)

    bend, step = along(grad(loss), u), 1e-7
    third = (bend(x + step * u) - bend(x - step * u)) / (2 * step)
    for found in (along(bend, u)(x), torch.autograd.grad(bends[0] @ u, leaf)[0]):
        assert (found - third).norm() <= 1e-4 * (1 + third.norm())


def examples_of(tensor, count=3):
    """Floats move. Indices move to other rows, which keeps them in range if there is one cloud."""
    if tensor.is_floating_point():
        return tensor.detach() + noise(tensor, count) / 4
    return torch.stack(
        [tensor.roll(shift, -1) if tensor.ndim == 2 else tensor for shift in range(count)]
    )


def assert_maps_like_a_loop(function, tensors, mapped=None, folds=True):
    """Over the positions `mapped`, or else over each tensor and over all."""
    if mapped is None:
        for positions in [*([at] for at in range(len(tensors))), range(len(tensors))]:
            assert_maps_like_a_loop(function, tensors, positions, folds)
        return
    axes = tuple(1 if at in mapped else None for at in range(len(tensors)))
    given = [
        examples_of(t).movedim(0, 1) if a else t.detach()
        for t, a in zip(tensors, axes, strict=True)
    ]

    def results(*arrays):
        return [y for y in tree_leaves(function(*arrays)) if torch.is_tensor(y)]

    def gradients(*arrays):
        def loss(*floats):
            rest = iter(floats)
            found = results(
                *(
                    next(rest) if t.requires_grad else a
                    for t, a in zip(tensors, arrays, strict=True)
                )
            )
            return sum(
                y.where(y != torch.inf, 0).sin().sum() for y in found if y.is_floating_point()
            )

        floats = [a for t, a in zip(tensors, arrays, strict=True) if t.requires_grad]
        return grad(loss, tuple(range(len(floats))))(*floats) if floats else results(*arrays)

    for each in (results, gradients):
        with Calls() as in_a_loop:
            expected = [
                each(*(t[:, i] if a else t for t, a in zip(given, axes, strict=True)))
                for i in range(3)
            ]
        with Calls() as at_once:
            found = vmap(each, axes)(*given)
        torch.testing.assert_close(found, tree_map(lambda *ys: torch.stack(ys), *expected))
        if folds and FOLDS:
            assert all(
                at_once.names.count(n) * 3 <= in_a_loop.names.count(n) for n in in_a_loop.names
            )
