from collections.abc import Callable
from typing import Any

from pointkit._calls import arrays
from pointkit._calls.description import Description, Outputs, is_tensor


class Operator(Description):
    def run(self, *arguments: Any) -> tuple[Any, ...]:
        if not is_tensor(arguments[self.lead]):
            return arrays.call(self, arguments)
        # Importing pointkit.torch registers the operators, also when torch.compile is tracing.
        import pointkit._calls.torch_call
        import pointkit.torch

        return pointkit._calls.torch_call.call(self, arguments)

    def run_for(self, function: str, *arguments: Any) -> tuple[Any, ...]:
        """As a step of another public function, whose name its errors get."""
        try:
            return self.run(*arguments)
        except (TypeError, ValueError) as error:
            raise type(error)(str(error).replace(self.name, function, 1)) from None


def operator(outputs: str, *, name: str = "") -> Callable[[Callable[..., Outputs]], Operator]:
    """Turn a function that describes an operator's outputs into the operator; see `Description`.

    Args:
        outputs: a name for each, separated by spaces.
        name: for messages, where users know the operator by another than its function's.
    """
    return lambda describe_outputs: Operator(describe_outputs, outputs.split(), name)
