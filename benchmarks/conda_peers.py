"""Peers that only conda-forge has built. They run in their own interpreter, through a pipe."""

import os
import pickle
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

PYTHON = Path(os.environ.get("POINTKIT_PEERS", "build/peers")) / "bin" / "python"


@cache
def server() -> subprocess.Popen[bytes]:
    return subprocess.Popen([PYTHON, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def ask(*request: Any) -> Any:
    to, back = server().stdin, server().stdout
    assert to is not None
    assert back is not None
    pickle.dump(request, to)
    to.flush()
    return pickle.load(back)


class CondaCall:
    """A call that is ready on the other side. Its result crosses only when NumPy asks for it."""

    def __init__(self, function: str, *arguments: Any, result: int | None = None) -> None:
        self.number, self.result = ask("prepare", function, arguments), result

    def __call__(self) -> "CondaCall":
        ask("call", self.number)
        return self

    def __array__(self, *_: Any, **__: Any) -> Any:
        return ask("fetch", self.result)


def conda_peer(
    name: str, function: str, *arguments: Any, result: int | None = None
) -> dict[str, Any]:
    """For `Race.peers`. `result` picks one of several."""
    if PYTHON.exists():
        return {name: CondaCall(function, *arguments, result=result)}
    print(f"Without {PYTHON}, {name} is left out; `make peers` installs it.", file=sys.stderr)
    return {}


def serve() -> None:
    pipe, sys.stdout = sys.stdout.buffer, sys.stderr
    calls: list[Any] = []
    last: Any = None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer = None
        match pickle.load(sys.stdin.buffer):
            case "prepare", function, arguments:
                module, _, name = function.rpartition(".")
                given = [torch.tensor(a) if isinstance(a, np.ndarray) else a for a in arguments]
                answer = len(calls)
                calls.append((getattr(import_module(module), name), given))
            case "call", number:
                last = calls[number][0](*calls[number][1])
            case "fetch", result:
                answer = (last if result is None else last[result]).numpy()
        pickle.dump(answer, pipe)
        pipe.flush()


if __name__ == "__main__":
    serve()
