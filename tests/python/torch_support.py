import numpy as np
import torch

from support import BFLOAT16, example_calls


def to_torch(value, device="cpu"):
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == BFLOAT16:
        return torch.tensor(value.view(np.int16), device=device).view(torch.bfloat16)
    return torch.tensor(value, device=device)


def to_numpy(tensor):
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(BFLOAT16)
    return tensor.numpy()


def tensor_calls(size, dtype, device="cpu"):
    return [
        (function, [to_torch(argument, device) for argument in arguments])
        for function, arguments in example_calls(size, dtype)
    ]


def normal(*shape, device="cpu", dtype=torch.float64):
    """Seeded by its shape, and requiring a gradient."""
    values = np.random.default_rng(shape).normal(size=shape)
    return torch.tensor(values, dtype=dtype, device=device, requires_grad=True)
