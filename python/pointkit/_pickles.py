"""The names under which pickles find our classes and functions."""

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any


def publish(package: str) -> None:
    """Have pickles name everything in the package's `__all__` by that path, which never changes."""
    module = sys.modules[package]
    for name in module.__all__:
        if callable(value := getattr(module, name)):
            value.__module__ = package


def keep_old_paths(package: str, modules: Iterable[str], **private: Any) -> None:
    """Pickles of release 0.1.0 name these private modules of the package, which have moved."""
    current = sys.modules[package]
    for name in modules:
        old = sys.modules[f"{package}.{name}"] = ModuleType(f"{package}.{name}")
        vars(old).update(
            {n: getattr(current, n) for n in current.__all__ if n[0] != "_"}, **private
        )
