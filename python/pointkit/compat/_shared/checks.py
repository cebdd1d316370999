import torch
from torch import Tensor

from pointkit._calls.torch.private import unwrapped
from pointkit._errors import argument_error


def readable(tensor: Tensor) -> Tensor:
    """Under vmap no value can be read, so this has those of all the examples."""
    return tensor if torch.compiler.is_compiling() else unwrapped(tensor)


def check_batches(function: str, unless: str = "", **clouds: Tensor) -> None:
    """pointkit would take a 2-D tensor for one cloud."""
    for name, cloud in clouds.items():
        if not isinstance(cloud, Tensor) or cloud.ndim != 3:
            came = tuple(cloud.shape) if isinstance(cloud, Tensor) else type(cloud).__name__
            raise argument_error(
                ValueError,
                function,
                name,
                f"must be a tensor with three axes, the first for the batch{unless}, but is {came}",
            )
