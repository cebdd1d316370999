import multiprocessing.spawn
import sys
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from pointkit.compat._finder import Finder
from pointkit.compat._libraries import LIBRARIES


@dataclass
class _Installation:
    """Unpickling it installs the same."""

    finder: Finder = field(default_factory=Finder)
    cuda_as_cpu: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _install_in_child, (sorted(self.finder.replaced), self.cuda_as_cpu)


_INSTALLATION = _Installation()


def _install_in_child(libraries: list[str], cuda_as_cpu: bool) -> None:
    install(*libraries, cuda_as_cpu=cuda_as_cpu)


def _follow_into_spawned_processes() -> None:
    """A spawned child unpickles this data before it imports the main module, or anything of its
    job. multiprocessing has no other hook that early.
    """
    usual = multiprocessing.spawn.get_preparation_data
    vars(multiprocessing.spawn)["get_preparation_data"] = lambda name: {
        **usual(name),
        "pointkit": _INSTALLATION,
    }


def install(*libraries: str, cuda_as_cpu: bool = False) -> None:
    """Let code that imports other libraries' compiled operators run on pointkit, unedited.

    Call it before importing that code. It holds in the workers of multiprocessing, and a
    further call only adds to it.

    Args:
        libraries: any of "mmcv", "openpcdet", "spconv", "pyg_lib", "torch_cluster",
            "torch_scatter", "pointops", "pointnet2_ops" and "pointr", to replace even if they are
            installed. Those that are not installed are supplied in any case.
        cuda_as_cpu: where there is no GPU, let code that says `.cuda()` run on the CPU.

    Raises:
        RuntimeError: if something that it would supply has been imported already.
    """
    for name in libraries:
        if not isinstance(name, str) or name not in LIBRARIES:
            known = ", ".join(map(repr, LIBRARIES))
            raise ValueError(f"install: a library must be one of {known}, but is {name!r}")
    if not isinstance(cuda_as_cpu, bool):
        raise TypeError(f"install: cuda_as_cpu must be True or False, but is {cuda_as_cpu!r}")
    finder = _INSTALLATION.finder
    if late := next(finder.too_late(libraries), None):
        raise RuntimeError(
            f"install: too late, {late} has been imported already; call install before that, or "
            "start the script with `pointkit run`"
        )
    if cuda_as_cpu:
        import_module("pointkit.compat._cuda_as_cpu").patch()
        _INSTALLATION.cuda_as_cpu = True
    finder.replaced.update(libraries)
    if finder not in sys.meta_path:
        sys.meta_path.insert(0, finder)
        _follow_into_spawned_processes()
