"""What `torch.vmap` calls: the first of an operator's folds that applies, or else a loop."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch

from pointkit._calls.description import Description
from pointkit._calls.torch.kernel import layouts_of
from pointkit._calls.vmap import Examples, Results


def run_mapped(
    operator: Description,
    overload: Any,
    info: Any,
    axes: Sequence[Any],
    *arguments: Any,
) -> tuple[Any, Any]:
    named = dict(zip(operator.parameters, arguments, strict=True))
    mapped = {
        p.name: axes[at] for at, p in operator.arrays if at < len(axes) and axes[at] is not None
    }
    named.update({name: named[name].movedim(axis, 0) for name, axis in mapped.items()})
    layouts = layouts_of(operator, [*named.values()], mapped=mapped)
    examples = Examples(operator, overload, info.batch_size, named, frozenset(mapped), layouts)
    outputs, output_axes = zip(*_first_that_applies(examples), strict=True)
    return (outputs[0], output_axes[0]) if len(outputs) == 1 else (outputs, output_axes)


def _first_that_applies(examples: Examples) -> Results:
    for fold in examples.operator.torch.vmap:
        # The loop raises the error again, with the shapes and positions that the user knows.
        with suppress(ValueError, IndexError):
            results: Results | None = fold(examples)
            if results is not None:
                return results
    return _one_by_one(examples)


def _one_by_one(examples: Examples) -> Results:
    operator, arguments = examples.operator, examples.arguments
    if operator.finds_rows:
        raise RuntimeError(
            f"{operator.name}: vmap cannot map over {' and '.join(sorted(examples.mapped))}, "
            "because the size of the result depends on the data; use a loop, or one batched call"
        )
    if examples.size == 0:
        empty = arguments[operator.lead_name].new_empty
        return [(empty((0, *shape), dtype=dtype), 0) for shape, dtype in examples.layouts]
    each = [
        examples.run({name: arguments[name][at] for name in examples.mapped})
        for at in range(examples.size)
    ]
    return [(torch.stack(outputs), 0) for outputs in zip(*each, strict=True)]
