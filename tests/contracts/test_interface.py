"""Programs are written against these lines, so a release may only add to them."""

import inspect
import pkgutil
from enum import EnumMeta
from importlib import import_module
from pathlib import Path

import pointkit
from pointkit._cli import _parser

PINNED = Path(__file__).with_name("interface.txt")
MODULES = [
    "pointkit",
    "pointkit.torch",
    "pointkit.compat",
    *(f"pointkit.compat.{name}" for name in ("mmcv", "openpcdet", "pytorch3d", "spconv")),
    *(
        f"pointkit.compat.{name}"
        for name in ("pointnet2_ops", "pointops", "torch_cluster", "torch_scatter")
    ),
]


def signature(function):
    if isinstance(function, type) and getattr(function.__init__, "__module__", "").startswith(
        "torch."
    ):
        return "(as in PyTorch)"
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def interface():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if isinstance(value, type) and issubclass(value, dict):
                yield f"{path}{list(value.__annotations__)}"
            elif isinstance(value, EnumMeta):
                yield f"{path}{list(value.__members__)}"
            elif callable(value):
                yield path + signature(value)
            if hasattr(value, "forward"):
                yield f"{path}.forward{signature(value.forward)}"
    for name, command in _parser()._subparsers._group_actions[0].choices.items():
        yield f"pointkit {name} " + " ".join(
            "/".join(a.option_strings) or a.metavar for a in command._actions
        )


def test_the_public_interface_is_the_pinned_one():
    assert list(interface()) == PINNED.read_text().splitlines()


def test_every_other_module_is_private():
    found = [
        module.name
        for module in pkgutil.walk_packages(pointkit.__path__, "pointkit.")
        if "._" not in module.name
    ]
    assert sorted(found) == sorted(MODULES[1:])


def test_a_public_module_shows_no_helper():
    for module in map(import_module, MODULES):
        shown = {
            name
            for name, value in vars(module).items()
            if name[0] != "_" and getattr(value, "__module__", "").startswith("pointkit")
        }
        assert shown <= set(module.__all__)
