"""A PyTorch that has lost the private names which pointkit uses."""

from support import output_of

# PyTorch itself keeps them, so only our module for them gets a torch without them.
SCRIPT = """
import sys, types, torch, pointkit, pytest
from torch.autograd import forward_ad

class Public:
    def __init__(self, module):
        self.module = module
    def __getattr__(self, name):
        if name.startswith("_") and not name.startswith("__"):
            raise AttributeError(name)
        found = getattr(self.module, name)
        return Public(found) if isinstance(found, types.ModuleType) else found

sys.modules["torch"] = Public(torch)
from pointkit._calls.torch import private
sys.modules["torch"] = torch
assert private._find("_C") is None

def loss(x):
    found = pointkit.knn(x, points, 2)
    gathered = pointkit.gather_points(x, found.idx[:, 0])
    return pointkit.chamfer_loss(x, points) + found.dist.sum() + gathered.sum()

def plain(x):
    squares = (x[:, None] - points).square().sum(-1)
    dist, idx = squares.topk(2, largest=False)
    return squares.amin(0).mean() + squares.amin(1).mean() + dist.sum() + x[idx[:, 0]].sum()

torch.manual_seed(0)
x, points = torch.randn(9, 3, requires_grad=True), torch.randn(7, 3)
for function in loss, torch.compile(loss, fullgraph=True, backend="aot_eager"):
    with torch.inference_mode():
        torch.testing.assert_close(function(x.detach()), plain(x.detach()))
    torch.testing.assert_close(*[torch.autograd.grad(f(x), x) for f in (function, plain)])
print("trains")

def dual(x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(loss(forward_ad.make_dual(x, x))).tangent

def jvp(x):
    return torch.func.jvp(loss, (x,), (x,))[1]

for function in dual, jvp, torch.func.grad(loss), torch.func.hessian(loss):
    for run in function, torch.compile(function, backend="aot_eager"):
        with pytest.raises(RuntimeError):  # or NotImplementedError, which is one
            run(x.detach())
print("refuses")
"""


def test_training_works_without_them_and_forward_mode_raises():
    assert output_of(SCRIPT, PYTHONWARNINGS="ignore::FutureWarning").split() == [
        "trains",
        "refuses",
    ]
