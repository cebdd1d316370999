from pointkit.compat._hook.library import Library, with_submodules

LIBRARY = Library(
    witness="torch_scatter",
    modules=with_submodules(
        "torch_scatter",
        "composite composite.logsumexp composite.softmax composite.std scatter segment_coo "
        "segment_csr utils",
    ),
    amended={"torch_geometric.typing": "pointkit.compat._shared.pyg:typing"},
)
