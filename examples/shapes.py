"""Generated point clouds for the examples."""

import torch
from torch import Tensor

KINDS = ("ball", "box", "cylinder", "ring")


def random_shapes(count: int, points: int, generator: torch.Generator) -> Tensor:
    """(count, points, 3): each of KINDS in turn, stretched at random."""
    ball = torch.nn.functional.normalize(torch.randn(count, points, 3, generator=generator), dim=-1)
    box = ball / ball.abs().amax(-1, keepdim=True)
    radius, height = ball[..., :2].norm(dim=-1, keepdim=True), ball[..., 2:]
    cylinder = ball / torch.maximum(radius, height.abs())
    around_tube = torch.pi * height
    ring = torch.cat(
        [ball[..., :2] / radius * (1 + 0.3 * around_tube.cos()), 0.3 * around_tube.sin()], -1
    )
    each = torch.arange(count)
    shapes = torch.stack([ball, box, cylinder, ring])[each % len(KINDS), each]
    return shapes * (0.4 + 0.5 * torch.rand(count, 1, 3, generator=generator))
