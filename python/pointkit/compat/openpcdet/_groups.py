"""In place of `ingroup_inds_cuda`."""

import torch
from torch import Tensor


def forward(group_inds: Tensor, out_inds: Tensor) -> None:
    """Numbers the members of each group, here in their order."""
    groups, order = group_inds.sort(stable=True)
    places = torch.arange(len(groups), device=groups.device)
    out_inds[order] = places - torch.searchsorted(groups, groups)
