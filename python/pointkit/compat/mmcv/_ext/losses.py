"""No point operator, but on a GPU the detectors' losses call it."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid


def _focal_loss(
    logits: Tensor, target: Tensor, weight: Tensor, gamma: float, alpha: float
) -> Tensor:
    is_target = target[:, None] == torch.arange(logits.shape[1], device=logits.device)
    margins = torch.where(is_target, logits, -logits)
    loss = (
        -torch.where(is_target, alpha, 1 - alpha)
        * (gamma * logsigmoid(-margins)).exp()
        * logsigmoid(margins)
    )
    return loss * weight[target, None] if weight.numel() else loss


def sigmoid_focal_loss_forward(
    input: Tensor, target: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(input, target, weight, gamma, alpha))


def sigmoid_focal_loss_backward(
    input: Tensor, target: Tensor, weight: Tensor, grad_input: Tensor, gamma: float, alpha: float
) -> None:
    with torch.enable_grad():
        logits = input.detach().requires_grad_()
        loss = _focal_loss(logits, target, weight, gamma, alpha).sum()
    grad_input.copy_(torch.autograd.grad(loss, logits)[0])
