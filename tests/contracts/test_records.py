import inspect

import pytest

import pointkit
from contracts import RECORDS, for_each_record
from contracts.differential import check
from support.records import Draw
from support.tensors import tensor_sample


def test_every_public_operator_has_one_record():
    functions = filter(inspect.isfunction, (getattr(pointkit, name) for name in pointkit.__all__))
    operators = [f.__name__ for f in functions if "/_ops/" in inspect.getfile(f)]
    assert sorted(record.name for record in RECORDS) == sorted(operators)


@for_each_record
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_operator_agrees_with_its_oracle(record):
    for seed in range(10):
        check(record, Draw(seed))


@for_each_record
def test_an_operator_has_a_derivative_if_its_record_says_so(record, device):
    tensors = [t.requires_grad_(t.is_floating_point()) for t in tensor_sample(record, 8, device)]
    total = sum(result.sin().sum() for result in record(*tensors))
    if record.differentiable:
        total.backward()
        for at, tensor in enumerate(tensors):
            is_reached = tensor.grad is not None and bool(tensor.grad.any())
            assert is_reached == (tensor.requires_grad and at not in record.constant)
    elif total.requires_grad:
        with pytest.raises(NotImplementedError, match=r"has no (second )?derivative"):
            total.backward()
