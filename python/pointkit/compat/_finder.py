"""The import hook behind `install`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NoReturn

from pointkit.compat._libraries import GENERATED, LIBRARIES, Library


def _names_in(source: str) -> dict[str, Any]:
    namespace = resolve_name(source)
    names = getattr(namespace, "__all__", None) or [
        name for name in vars(namespace) if not name.startswith("_") or name == "__version__"
    ]
    return {name: getattr(namespace, name) for name in names}


def _uncovered(module: str) -> Callable[[str], Callable[..., NoReturn]]:
    """mmcv asserts on import that every kernel exists."""

    def look_up(name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")

        def refuse(*_: Any, **__: Any) -> NoReturn:
            raise NotImplementedError(
                f"{module}.{name} is not covered by pointkit, which stands in for {module}; "
                "its docs/models.md lists what is"
            )

        return refuse

    return look_up


class _StandIn(Loader):
    def __init__(self, source: str, is_extension: bool, children: Sequence[str]) -> None:
        self.source, self.is_extension, self.children = source, is_extension, children

    def exec_module(self, module: ModuleType) -> None:
        # Code reaches them as attributes, unless a function has the same name.
        for child in self.children:
            import_module(child)
        vars(module).update(_names_in(self.source))
        if self.is_extension:
            vars(module)["__getattr__"] = _uncovered(module.__name__)


class _Amending(Loader):
    def __init__(self, own: Loader, source: str) -> None:
        self.own, self.source = own, source

    def exec_module(self, module: ModuleType) -> None:
        with getattr(resolve_name(self.source), "_while_running", nullcontext)():
            self.own.exec_module(module)
        vars(module).update(_names_in(self.source))

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("own"), name)  # such as get_source, for tracebacks


def _is_ours(module: ModuleType | None) -> bool:
    return isinstance(getattr(module, "__loader__", None), (_StandIn, _Amending))


def _names(library: Library) -> list[str]:
    return [*library.extensions, *library.modules, *library.amended]


class Finder(MetaPathFinder):
    def __init__(self) -> None:
        self.replaced: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in GENERATED and self._own_spec(name, path) is None:
            return ModuleSpec(name, _StandIn(GENERATED[name], False, ()))
        for key, library in LIBRARIES.items():
            if name not in _names(library):
                continue
            if key in self.replaced or not self._has(library.witness or name):
                return self._our_spec(library, name, path)
        return None

    def too_late(self, replaced: Sequence[str]) -> Iterator[str]:
        """The modules that were imported before they could be supplied."""
        for key, library in LIBRARIES.items():
            if key in replaced or key in self.replaced:
                loaded = (name for name in _names(library) if name in sys.modules)
                yield from (name for name in loaded if not _is_ours(sys.modules[name]))
            if library.witness not in sys.modules:
                yield from (name for name in library.readers if name in sys.modules)

    def _our_spec(
        self, library: Library, name: str, path: Sequence[str] | None
    ) -> ModuleSpec | None:
        if name in library.amended:
            spec = self._own_spec(name, path)
            if spec is not None and spec.loader is not None:
                spec.loader = _Amending(spec.loader, library.amended[name])
            return spec
        sources = {**library.extensions, **library.modules}
        children = [other for other in sources if other.rpartition(".")[0] == name]
        loader = _StandIn(sources[name], name in library.extensions, children)
        return ModuleSpec(name, loader, is_package=bool(children))

    def _own_spec(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        """What Python would find without this finder."""
        others = (finder for finder in sys.meta_path if finder is not self)
        return next(filter(None, (finder.find_spec(name, path) for finder in others)), None)

    def _has(self, witness: str) -> bool:
        if witness in sys.modules:
            return not _is_ours(sys.modules[witness])
        package = witness.rpartition(".")[0]
        parent = find_spec(package) if package else None
        spec = self._own_spec(witness, parent.submodule_search_locations if parent else None)
        return spec is not None and spec.origin is not None  # not just a folder of that name
