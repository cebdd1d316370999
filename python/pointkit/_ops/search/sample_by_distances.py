from typing import Any

import numpy as np

from pointkit._calls.description import TorchRules
from pointkit._calls.operator import Operator
from pointkit._calls.types import Array
from pointkit._calls.vmap import AsClouds

_sample_by_distances = Operator("sample_by_distances")


def sample_by_distances(distances: Array, k: int, *, index_dtype: Any = np.int64) -> Array:
    """Farthest point sampling by a table of distances, such as those between features.

    It starts at point 0, and the lowest index wins a tie. A point's distance to the samples is the
    least entry in their rows, NaN aside. So once every distance is 0, point 0 is picked again. A
    point whose distance to itself is NaN is left out while there are others.

    Args:
        distances: (N, N) or (B, N, N) floats.
        index_dtype: int64 or int32.

    Returns:
        Indices, (k,) or (B, k). They are -1 if N is 0.
    """
    return _sample_by_distances(distances, k, index_dtype)[0]


_sample_by_distances.torch = TorchRules(vmap=[AsClouds("distances")])
