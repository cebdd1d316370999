"""Matches an operator's description with its binding in C++, once, at import."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from pointkit import _core

# These may serve only to shape the outputs.
_MAY_GO_UNREAD = ("int", "list[int]", "str")


def _type_name(kind: Any) -> str:
    """As bindings/parameters.h spells it."""
    if not hasattr(kind, "__metadata__"):
        return str(kind) if hasattr(kind, "__args__") else str(kind.__name__)
    if isinstance(kind.__metadata__[0], tuple):
        return "choice"
    return "optional array" if kind.__metadata__[0].startswith("optional") else "array"


class Linker:
    """Tells a binding where the values that it names are in a call."""

    def __init__(
        self, name: str, parameters: Mapping[str, Any], outputs: Sequence[str], sizes: Sequence[str]
    ) -> None:
        self.name, self._parameters, self._outputs, self._sizes = name, parameters, outputs, sizes
        self.unread = {
            *(
                f"the argument {n}"
                for n, k in parameters.items()
                if _type_name(k) not in _MAY_GO_UNREAD
            ),
            *(f"the output {n}" for n in outputs),
            *(["the found sizes"] if sizes else []),
        }

    def fail(self, fault: str) -> NoReturn:
        raise ImportError(f"the binding of {self.name} {fault}; if either has changed, build again")

    def argument(self, name: str, type_name: str) -> int:
        described = _type_name(self._parameters[name]) if name in self._parameters else "missing"
        if described != type_name:
            self.fail(f"reads {name} as {type_name}, but in its description that is {described}")
        self.unread.discard(f"the argument {name}")
        return list(self._parameters).index(name)

    def choice(self, name: str, word: str, word_count: int) -> int:
        self.argument(name, "choice")
        words: tuple[str, ...] = self._parameters[name].__metadata__[0]
        if word not in words or word_count != len(words):
            self.fail(f"has other choices for {name} than its description's {words}")
        return words.index(word)

    def output(self, name: str) -> int:
        if name not in self._outputs:
            self.fail(f"writes {name}, which its description lacks")
        self.unread.discard(f"the output {name}")
        return self._outputs.index(name)

    def sizes(self, names: list[str], count: int) -> None:
        if names != list(self._sizes) or count != len(names):
            self.fail(f"finds {count} sizes, {names}, but its description has {self._sizes}")
        self.unread.discard("the found sizes")


def link(
    name: str, parameters: Mapping[str, Any], outputs: Sequence[str], sizes: Sequence[str]
) -> Callable[..., None]:
    linker = Linker(name, parameters, outputs, sizes)
    kernel: Callable[..., None] = getattr(_core, f"bind_{name}")(linker)
    if linker.unread:
        linker.fail(f"leaves out {' and '.join(sorted(linker.unread))} of its description")
    return kernel
