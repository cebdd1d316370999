from pointkit.compat._hook.library import Library

LIBRARY = Library(
    witness="pointops",
    extensions={"pointops": "pointkit.compat.pointops"},
    amended={"pointcept.models": "pointkit.compat._shared.scripted:module"},
)
