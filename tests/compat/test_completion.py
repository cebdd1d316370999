"""What PoinTr imports."""

import pytest
import torch
from torch.testing import assert_close

from pointkit.compat import _pointr, pointnet2_ops as ours


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ([5, 0, 4, 0.03, 0.04], [0, 4, 2, 0]),
        ([0, 0, 1, 3, 0], [0, 3, 2, 2]),
        ([0, 0], [0, 0, 0, 0]),
    ],
)
def test_sampling_starts_at_row_0_and_then_leaves_out_padding(places, expected, device):
    xyz = torch.tensor(places)[None, :, None] * torch.eye(3)[0]
    picks = ours.furthest_point_sample(xyz.to(device), 4)
    assert (picks.dtype, picks.tolist()) == (torch.int32, [expected])


def test_layers_have_the_names_of_checkpoints_and_pool_each_ball():
    torch.manual_seed(0)
    xyz, features = torch.rand(1, 30, 3) + 1, torch.randn(1, 2, 30)
    layer = ours.PointnetSAModule([2, 4], 5, 0.4, 30, bn=False)
    assert [*layer.state_dict()] == ["mlps.0.0.weight", "mlps.0.0.bias"]
    centres, pooled = layer(xyz, features)
    offsets = xyz.mT[:, :, None] - centres.mT[..., None]
    every = layer.mlps[0](torch.cat([offsets, features[:, :, None].expand(-1, -1, 5, -1)], 1))
    assert_close(pooled, (every * (offsets.norm(dim=1) < 0.4)).amax(3))

    back = ours.PointnetFPModule([4, 3], bn=False)
    assert_close(back(centres, centres, None, pooled), back.mlp(pooled[..., None])[..., 0])
    assert ours.PointnetSAModule([2, 4])(xyz, features)[1].shape == (1, 4, 1)


def test_chamfer_forward_and_backward():
    torch.manual_seed(0)
    clouds = [torch.rand(2, count, 3, requires_grad=True) for count in (7, 4)]
    table = (clouds[0][:, :, None] - clouds[1][:, None]).square().sum(3)
    expected = [table.amin(2), table.amin(1)]
    found = _pointr.forward(*clouds)
    assert_close(found[:2], expected)
    with torch.no_grad():
        grads = _pointr.backward(*clouds, *found[2:], *found[:2])
    assert_close(grads, [*torch.autograd.grad(expected, clouds, found[:2])])
