"""Python runs this at start-up, because `install` has put its folder on PYTHONPATH.

A child may be any Python 3, with or without pointkit, so this file uses no recent syntax.
"""

import os
import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location


def _start_hook(package: str) -> None:
    *choices, prefix = os.environ.get("POINTKIT_INSTALLED", "").split(";", 3)
    # Another environment has its own packages, and may have put its own folder before this one.
    if prefix != os.path.realpath(sys.prefix) or "pointkit.compat._hook" in sys.modules:
        return
    # By path, or Python would import `pointkit` first, and with it NumPy and OpenMP.
    spec = spec_from_file_location("pointkit.compat._hook", os.path.join(package, "__init__.py"))
    if spec and spec.loader:
        hook = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(hook)
        hook.take_over(*choices)


def _run_the_hidden_sitecustomize() -> None:
    own = sys.modules.pop(__name__)
    if find_spec(__name__):
        __import__(__name__)
    else:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    _folder = os.path.dirname(__file__)
    sys.path.remove(_folder)
    _start_hook(os.path.dirname(_folder))
    _run_the_hidden_sitecustomize()
