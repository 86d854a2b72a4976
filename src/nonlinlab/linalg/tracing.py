"""Whether torch is recording or transforming the calls, so that tensors may hold no values to read."""

import torch


def is_traced() -> bool:
    """True under `torch.compile`, `torch.export`, `torch.func` and dispatch modes such as fake tensors."""
    # torch has no public question for the last two. tests/linalg/test_transforms.py guards both.
    return (
        torch.compiler.is_compiling()
        or torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack() > 0
    )


def can_fuse(x: torch.Tensor, *constants: torch.Tensor) -> bool:
    """Whether a plain CPU kernel may stand in for torch's operations, though it gives `constants` no gradient."""
    return x.is_cpu and not (is_traced() or any(constant.requires_grad for constant in constants))


def known(condition: bool) -> bool:
    """The condition, or False if it depends on values that the compiler cannot see, as a count of graphs may."""
    if not torch.compiler.is_compiling():
        return condition
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # it loads SymPy, which is slow

    return guard_or_false(condition)
