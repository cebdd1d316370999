"""A hook of MkDocs, which lists a family's functions where a reference page asks for them."""

import re
from pathlib import Path

EXPORTS = Path(__file__).parents[1] / "python" / "pointkit" / "__init__.py"


def entries(family):
    imports = re.findall(
        rf"from pointkit\._ops\.{family}\.\w+ import (\(.*?\)|.*?\n)", EXPORTS.read_text(), re.S
    )
    results = "".join(path.read_text() for path in EXPORTS.parent.glob(f"_ops/{family}/*.py"))
    names = [
        name
        for name in re.findall(r" as (\w+)", "".join(imports))
        if f"class {name}(NamedTuple)" not in results
    ]
    names.sort(key=lambda name: name.endswith("_grad"))
    return "\n\n".join(f"::: pointkit.{name}" for name in names)


def on_page_markdown(markdown, **_):
    return re.sub(r"<!-- every function of (\w+) -->", lambda found: entries(found[1]), markdown)
