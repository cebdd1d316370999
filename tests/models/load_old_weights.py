"""Loads a weight of spconv 1 through a code base's own conversion, and prints its shape."""

import sys

import spconv.pytorch as spconv
import torch

old = torch.randn(3, 3, 3, 16, 32)
network = spconv.SparseSequential(spconv.SubMConv3d(16, 32, 3, bias=False))
if sys.argv[1] == "openpcdet":
    from pcdet.models.detectors.detector3d_template import Detector3DTemplate

    Detector3DTemplate._load_state_dict(network, {"0.weight": old})
else:
    import mmdet3d.models  # noqa: F401 - it hooks into spconv's modules

    network.load_state_dict({"0.weight": old})
assert torch.equal(network[0].weight, old.movedim(-1, 0))
print(tuple(network[0].weight.shape))
