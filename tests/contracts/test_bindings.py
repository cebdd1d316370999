"""Descriptions of operators that no release has, against the core's bindings."""

from typing import Annotated

import numpy as np
import pytest

from pointkit._calls.description import DTYPES, Array, Description, FoundSize
from pointkit._calls.operator import operator
from pointkit._ops.voxels.coalesce import _coalesce as real
from support import output_of

OUTPUTS = real.outputs


def coalesce_with(outputs=OUTPUTS, **changes):
    def _coalesce(): ...

    kinds = real.describe_outputs.__annotations__ | changes
    _coalesce.__annotations__ = {name: kind for name, kind in kinds.items() if kind is not None}
    return Description(_coalesce, outputs)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"extents": None}, "reads extents as .* that is missing"),
        ({"extents": bool}, "reads extents as .* that is bool"),
        ({"reduce": int}, "reads reduce as choice"),
        ({"reduce": Annotated[int, ("sum", "mean", "max", "least")]}, "other choices for reduce"),
        ({"sorts": bool}, "leaves out the argument sorts"),
        ({"pairs": FoundSize}, "finds 1 sizes"),
        ({"outputs": OUTPUTS[:-1]}, "writes winners"),
        ({"outputs": [*OUTPUTS, "spare"]}, "leaves out the output spare"),
    ],
)
def test_a_description_that_its_binding_does_not_match_is_refused(changes, fault):
    with pytest.raises(ImportError, match=fault):
        coalesce_with(**changes)


def test_arguments_outputs_and_choices_are_found_by_name():
    @operator("winners sizes inverse new_indices new_values")
    def _coalesce(
        reduce: Annotated[int, ("min", "max", "mean", "sum")],
        extents: list[int] | None,
        values: Array,
        indices: Array,
        rows: FoundSize,
    ):
        shapes = (0,), (0,), values.shape, (rows, 1), (rows,)
        return [(shape, DTYPES["int64"]) for shape in shapes]

    values, indices = np.array([5, 2, 7]), np.array([[4], [4], [1]])
    assert [_coalesce.run(at, None, values, indices)[-1].tolist() for at in (0, 1)] == [
        [7, 2],
        [7, 5],
    ]


def test_an_operator_may_find_several_sizes():
    # In a process of its own, since an operator cannot be taken out of PyTorch again.
    code = """
import numpy as np, torch, pointkit.torch
from pointkit import _core
from pointkit._calls.description import Array, FoundSize
from pointkit._calls.operator import operator
from pointkit._calls.torch_register import register

def bind(linker):
    linker.argument("x", "array"), linker.output("a"), linker.output("b")
    linker.sizes(["sites", "pairs"], 2)
    return lambda arguments, outputs, runtime: outputs[0]([2, 5])
_core.bind_two_sizes = bind

@operator("a b")
def _two_sizes(x: Array, sites: FoundSize, pairs: FoundSize):
    return [((sites, 3), x.dtype), ((pairs,), x.dtype)]
register(_two_sizes)

torch._dynamo.config.capture_dynamic_output_shape_ops = True
compiled = torch.compile(lambda x: _two_sizes.run(x), fullgraph=True, backend="aot_eager")
for outputs in _two_sizes.run(np.ones(1)), _two_sizes.run(torch.ones(1)), compiled(torch.ones(1)):
    print(*(tuple(output.shape) for output in outputs))
"""
    assert output_of(code).splitlines() == ["(2, 3) (5,)"] * 3
