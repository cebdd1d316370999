"""Calls go one way, and families keep to themselves; see docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = ["core", "runtime", "checks", "engines", "registry", "ops"]


def part(path):
    return path.parts[: 2 if path.parts[0] in ("engines", "ops") else 1]


def test_cpp_includes_go_down_the_layers_and_never_across_families():
    uses = {}
    for file in (ROOT / "src").rglob("*.*"):
        own = file.relative_to(ROOT / "src")
        for other in map(Path, re.findall(r'#include "(?!pointkit/)(.+/.+)"', file.read_text())):
            assert ("cuda" in other.parts) <= ("cuda" in own.parts), (own, other)
            if part(other) != part(own):
                uses.setdefault(part(own), set()).add(part(other))
                assert other.parts[0] != "ops", (own, other)
                assert LAYERS.index(other.parts[0]) <= LAYERS.index(own.parts[0]), (own, other)
    assert next(TopologicalSorter(uses).static_order()) == ("core",)  # and there is no circle


def imports_in(folder):
    """Pairs of a file and a name that it imports from pointkit."""
    found = []
    for file in (ROOT / "python" / "pointkit" / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, (ast.Import, ast.ImportFrom)):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found += [(file, prefix + alias.name) for alias in node.names]
    assert found
    return [(file, name) for file, name in found if name.startswith("pointkit.")]


def test_the_generic_call_knows_no_operator_and_has_no_circle():
    uses = {}
    for file, name in imports_in("_calls"):
        assert not name.startswith(("pointkit._ops", "pointkit.torch")), file
        if name.startswith("pointkit._calls."):
            module = ".".join(file.relative_to(ROOT / "python").with_suffix("").parts)
            uses.setdefault(module, set()).update({name, name.rpartition(".")[0]})
    assert "pointkit._calls.operator" in TopologicalSorter(uses).static_order()  # or it raises


def test_only_one_module_uses_private_names_of_pytorch():
    private = re.compile(r"\b(?:torch|forward_ad)(?:\.\w+)*\._[A-Za-z]|from torch\S* import .*\b_")
    for file in (ROOT / "python").rglob("*.py"):
        lines = [line for line in file.read_text().splitlines() if "pointkit.torch" not in line]
        assert bool(private.search("\n".join(lines))) == (file.name == "private.py"), file


def test_a_drop_in_uses_only_public_functions_and_no_other_drop_in():
    for file, name in imports_in("compat"):
        library = file.relative_to(ROOT / "python" / "pointkit" / "compat").parts[0]
        allowed = "_pickles", "_errors", "_sparse", "_calls.torch", "compat._", f"compat.{library}."
        assert name.removeprefix("pointkit.").startswith(allowed), (file, name)
