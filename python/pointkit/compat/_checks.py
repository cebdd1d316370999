from torch import Tensor


def check_batches(function: str, **clouds: Tensor) -> None:
    """pointkit would take a 2-D tensor for one cloud."""
    for name, cloud in clouds.items():
        if not isinstance(cloud, Tensor) or cloud.ndim != 3:
            came = tuple(cloud.shape) if isinstance(cloud, Tensor) else type(cloud).__name__
            raise ValueError(
                f"{function}: {name} must be a tensor with three axes, the first for the batch, "
                f"but is {came}"
            )
