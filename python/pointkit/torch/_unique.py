from typing import Any

from torch import Tensor

from pointkit._unique import Unique, _unique, _unique_consecutive
from pointkit.torch._register import Gradients, register, register_result


def _backward(saved: Any, grad: Tensor) -> Gradients:
    return {"x": grad.new_zeros(saved.shapes["x"]).scatter(0, saved.first.long(), grad)}


for operator in (_unique, _unique_consecutive):
    register(operator, "values inverse counts first", backward=_backward, saves="first")
register_result(Unique)
