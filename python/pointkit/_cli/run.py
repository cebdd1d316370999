"""`pointkit run`: a script as `python` would run it, after `pointkit.compat.install`."""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from pointkit.compat import install


def run(words: list[str], libraries: list[str], cuda_as_cpu: bool, is_module: bool) -> None:
    sys.argv = words[1:] if words[0] == "--" else words
    script = sys.argv[0]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(Path.cwd() if is_module else Path(script).resolve().parent)
    if not (find_spec(script.partition(".")[0]) if is_module else Path(script).exists()):
        sys.exit(f"pointkit: there is no {'module' if is_module else 'script'} {script}")
    if cuda_as_cpu and not find_spec("torch"):
        sys.exit("pointkit: --cuda-as-cpu needs PyTorch, which is not installed")
    install(*libraries, cuda_as_cpu=cuda_as_cpu)
    if is_module:
        runpy.run_module(script, run_name="__main__", alter_sys=True)
    else:
        # Absolute, or a spawned worker would not find it after the script has changed its folder.
        runpy.run_path(str(Path(script).absolute()), run_name="__main__")
