from importlib import import_module
from typing import Any


def need(module: str, extra: str, purpose: str) -> Any:
    """Import an optional module, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}: pip install 'pointkit[{extra}]'", name=error.name
        ) from None
