"""What code needs of spconv's modules other than its layers."""

from types import SimpleNamespace

import numpy as np

from pointkit._sparse.tensor import sparse_add
from pointkit.compat.spconv._modules import ConvAlgo

spconv = SimpleNamespace(__version__="2.3.8", ConvAlgo=ConvAlgo)
tensorview = SimpleNamespace(from_numpy=np.asarray)
functional = SimpleNamespace(sparse_add=sparse_add, sparse_add_hash_based=sparse_add)
ops = SimpleNamespace(ConvAlgo=ConvAlgo)
