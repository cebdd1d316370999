"""Those of mmcv's Python modules that do more with the extension's results than to pass them on."""

import torch
from mmcv import ops
from mmcv.ops.diff_iou_rotated import box2corners, oriented_box_intersection_2d
from torch.testing import assert_close

import pointkit

torch.manual_seed(0)
a, b = torch.rand(2, 1, 200, 5, dtype=torch.float64) + torch.tensor([0, 0, 0.2, 0.2, 0])
b[:, :20] = a[:, :20]
area, _ = oriented_box_intersection_2d(box2corners(a), box2corners(b))
assert_close(area, pointkit.box_overlap(a, b, paired=True), atol=1e-5, rtol=0)

sites = torch.tensor([[0, 1, 1, 1], [0, 1, 1, 2], [0, 3, 3, 3]], dtype=torch.int32)
x = ops.SparseConvTensor(torch.randn(3, 2), sites, [5, 5, 5], 1)
network = ops.SparseSequential(
    ops.SparseConv3d(2, 3, 3, 2, 1, indice_key="down"),
    ops.SparseInverseConv3d(3, 2, 3, indice_key="down"),
    ops.SubMConv3d(2, 2, (1, 3, 3), indice_key="flat"),
    ops.SubMConv3d(2, 2, 3, indice_key="flat"),
)
y = network(x)
y.features.sum().backward()
assert_close(y.indices, sites)
assert network[3].weight.grad.flatten(1).any(1).tolist() == [True, False, False]

far = torch.tensor([[[1e6 + 0.01, 0]]], dtype=torch.float64, requires_grad=True)
ops.chamfer_distance(far, far.detach().round())[0].sum().backward()
assert_close(far.grad[0, 0, 0].item(), 0.02, atol=1e-6, rtol=0)
print("agree")
