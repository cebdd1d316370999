"""Runs a module on another build of the core: `python with_core.py CORE MODULE ARGUMENT...`."""

import importlib.util
import runpy
import sys

spec = importlib.util.spec_from_file_location("pointkit._core", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
sys.argv = sys.argv[2:]
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
