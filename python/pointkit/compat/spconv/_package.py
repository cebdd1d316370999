"""What code needs of spconv's packages outside `spconv.pytorch`."""

from types import SimpleNamespace

import numpy as np

from pointkit.compat.spconv._modules import ConvAlgo

spconv = SimpleNamespace(__version__="2.3.8", ConvAlgo=ConvAlgo)
tensorview = SimpleNamespace(from_numpy=np.asarray)
