from pointkit.compat._hook.library import Library, with_submodules

LIBRARY = Library(
    witness="torch_cluster",
    extensions=with_submodules("torch_cluster", "fps graclus grid knn nearest radius rw"),
)
