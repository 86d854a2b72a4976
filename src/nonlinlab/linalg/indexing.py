"""Adding and taking rows by index, in an order that is the same in every run, in the backward pass too.

No one operation does that everywhere: `index_add` is atomic on CUDA, and an accumulating `index_put` on the CPU.
`index_select` and plain indexing have these two as their gradients.
"""

from torch import Tensor


def add_rows(total: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    """`total`, with each of `rows` added to the row that `index` names."""
    return total.index_add(0, index, rows) if total.is_cpu else total.index_put((index,), rows, accumulate=True)


def take_rows(x: Tensor, index: Tensor) -> Tensor:
    return x.index_select(0, index) if x.is_cpu else x[index]
