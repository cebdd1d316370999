"""Threads, and facts about the build."""

from typing import TypedDict

from pointkit import _core
from pointkit._arguments import size


class BuildInfo(TypedDict):
    version: str
    isa: str
    isas: list[str]
    threads: int
    cuda: bool


def set_num_threads(n: int) -> None:
    """Set the number of threads, from 1 to 1,024. Results do not depend on it."""
    _core.set_num_threads(size("set_num_threads", "n", n, lowest=1, highest=1024))


def get_num_threads() -> int:
    """Return what `set_num_threads` set, else OpenMP's default. Always 1 in a forked child."""
    return _core.get_num_threads()


def build_info() -> BuildInfo:
    """Return the version, the instruction sets in use and usable, threads, and CUDA support."""
    return _core.build_info()
