"""The one dispatcher: which backend computes an operator, and by which route torch calls it."""

from collections.abc import Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from nonlinlab.linalg import cpu, portable
from nonlinlab.linalg.segments import Segments
from nonlinlab.linalg.tracing import is_traced, known

# The backends have the same functions. An operator takes the name, so its gradient meets the factors it saved.
BACKENDS: dict[str, ModuleType] = {"numba": cpu, "torch": portable}
# Past this order a matrix leaves the cache, and LAPACK's blocked algorithms win.
LARGEST_ORDER = 160
# A Numba kernel gives a graph one thread, so past this many entries threaded BLAS wins.
LARGEST_SINGLE_GRAPH = 1_000_000


def choose_backend(x: Tensor, segments: Segments | None = None, *, threaded_blas_helps: bool = False) -> str:
    """Numba on the CPU, unless the `segments` to be factorised are large enough for LAPACK to be faster."""
    if not x.is_cpu:
        return "torch"
    if segments is None:
        return "numba"
    large = x.shape[1] > LARGEST_ORDER and known(len(x) >= (LARGEST_ORDER + 1) * segments.num_graphs)
    lone = threaded_blas_helps and known(segments.num_graphs == 1) and x.numel() > LARGEST_SINGLE_GRAPH
    return "torch" if large or lone else "numba"


class Operator:
    """`compute`, registered as `torch.ops.nonlinlab.<name>`.

    A plain eager call goes around torch's dispatcher, whose Python kernels cost as much as a small batch's work.

    Args:
        compute: its annotations give the schema. Only its first result has a gradient, unless `all_differentiable`.
        fake: gives empty results of the right shapes.
        vmap: a rule of `nonlinlab.linalg.vmap_rules`.
        save: called as `save(ctx, inputs, output)`, to keep what `gradient` needs.
        gradient: called as `gradient(ctx, *grads)`; gives a gradient or None for each input.
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *,
        fake: Callable[..., Any],
        vmap: Callable[..., Any],
        save: Callable[..., None] | None = None,
        gradient: Callable[..., tuple[Tensor | None, ...]] | None = None,
        all_differentiable: bool = False,
    ) -> None:
        self.compute = compute
        self.registered = torch.library.custom_op(f"nonlinlab::{name}", _contiguous(compute), mutates_args=())

        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            if isinstance(output, tuple) and not all_differentiable:
                ctx.mark_non_differentiable(*output[1:])
                ctx.set_materialize_grads(False)
            if save is not None:
                save(ctx, inputs, output)

        def backward(ctx: Any, grad: Tensor | None, *others: Tensor | None) -> tuple[Tensor | None, ...]:
            if gradient is None:
                raise RuntimeError(f"{name} has no gradient: nonlinlab's operators have first derivatives only")
            if grad is None:
                return (None,) * len(ctx.needs_input_grad)
            grads = (grad, *others) if all_differentiable else (grad,)
            if not torch.is_autocast_enabled(grad.device.type):
                return gradient(ctx, *grads)
            with torch.autocast(grad.device.type, enabled=False):
                return gradient(ctx, *grads)

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = compute(*inputs)
            setup_context(ctx, inputs, output)
            return output

        self.registered.register_fake(fake)
        self.registered.register_vmap(partial(vmap, self.registered))
        self.registered.register_autograd(backward, setup_context=setup_context)
        self.eager = _function(name, forward=forward, backward=backward)
        # `torch.func.grad` refuses the Function that `register_autograd` makes.
        self.transformable = _function(
            name, forward=lambda *inputs: self.registered(*inputs), setup_context=setup_context, backward=backward
        )

    def __call__(self, *inputs: Any) -> Any:
        if torch.compiler.is_compiling():
            return self.registered(*inputs)
        if is_traced():
            return self.transformable.apply(*inputs)
        if torch.is_grad_enabled() and any(isinstance(value, Tensor) and value.requires_grad for value in inputs):
            return self.eager.apply(*inputs)
        return self.compute(*inputs)


def _function(name: str, **methods: Callable[..., Any]) -> Any:
    members = {key: staticmethod(method) for key, method in methods.items()}
    return type(name, (torch.autograd.Function,), members | {"generate_vmap_rule": True})


def _contiguous(compute: Callable[..., Any]) -> Callable[..., Any]:
    """The compiler relies on the strides of the fake results."""

    @wraps(compute)
    def kernel(*inputs: Any) -> Any:
        output = compute(*inputs)
        return output.contiguous() if isinstance(output, Tensor) else tuple(part.contiguous() for part in output)

    return kernel
