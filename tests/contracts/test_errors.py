import pickle

import numpy as np
import pytest
import torch

import pointkit
from pointkit.compat import mmcv


@pytest.mark.parametrize("ones", [np.ones, torch.ones])
@pytest.mark.parametrize(
    ("options", "argument"),
    [
        ({"k": -1}, "k"),
        ({"absolute": 1}, "absolute"),
        ({"query_counts": [9], "point_counts": [4]}, "query_counts"),
    ],
)
def test_an_error_carries_its_operator_and_argument(ones, options, argument):
    with pytest.raises((TypeError, ValueError), match=f"^knn: {argument} ") as raised:
        pointkit.knn(ones((4, 3)), ones((4, 3)), **{"k": 1} | options)
    for error in raised.value, pickle.loads(pickle.dumps(raised.value)):
        assert (error.operator, error.argument) == ("knn", argument)


def test_a_drop_in_renames_arguments_and_leaves_other_words():
    xyz, counts = torch.ones(4, 3), torch.tensor([4])
    with pytest.raises(
        ValueError, match=r"^ball_query: xyz_batch_cnt adds up to 3, but xyz has"
    ) as raised:
        mmcv.ball_query(0, 1, 2, xyz, xyz, counts - 1, counts)
    assert raised.value.argument == "xyz_batch_cnt"
