from pointkit.compat._hook.library import Library, with_submodules

LIBRARY = Library(
    witness="pointnet2_ops",
    modules=with_submodules("pointnet2_ops", "pointnet2_modules pointnet2_utils"),
)
