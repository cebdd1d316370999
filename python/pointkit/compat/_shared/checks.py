import torch
from torch import Tensor


def to_look_at(tensor: Tensor) -> Tensor:
    """Under vmap no value can be read, so this has those of all the examples."""
    while not torch.compiler.is_compiling() and torch._C._functorch.is_functorch_wrapped_tensor(
        tensor
    ):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def check_batches(function: str, **clouds: Tensor) -> None:
    """pointkit would take a 2-D tensor for one cloud."""
    for name, cloud in clouds.items():
        if not isinstance(cloud, Tensor) or cloud.ndim != 3:
            came = tuple(cloud.shape) if isinstance(cloud, Tensor) else type(cloud).__name__
            raise ValueError(
                f"{function}: {name} must be a tensor with three axes, the first for the batch, "
                f"but is {came}"
            )
