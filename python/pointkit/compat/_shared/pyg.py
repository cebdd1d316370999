"""Keeps the rest of PyTorch Geometric on the paths that it takes without any extension."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any


class _Shadow:
    """A module with a few names changed."""

    def __init__(self, module: str, **changed: Any) -> None:
        vars(self).update(changed, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.modules[self._module], name)


# Its examples quit unless this flag is set, but a few modules take it to promise all of pyg_lib.
without_pyg_lib = SimpleNamespace(
    WITH_PYG_LIB=False,
    torch_geometric=_Shadow(
        "torch_geometric", typing=_Shadow("torch_geometric.typing", WITH_PYG_LIB=False)
    ),
)


@contextmanager
def _without_advice_to_uninstall() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'torch-cluster' is no longer necessary")
        yield


typing = SimpleNamespace(WITH_TORCH_SCATTER=False, _while_running=_without_advice_to_uninstall)
