"""The entries of the projector's matrix, from the features of nodes and edges."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from nonlinlab.linalg.cpu import links as kernels
from nonlinlab.linalg.cpu.lanes import WIDTH
from nonlinlab.linalg.indexing import add_rows, take_rows
from nonlinlab.linalg.links import Links
from nonlinlab.linalg.tracing import can_fuse


def contrasts(
    links: Links, nodes: Tensor, features: Tensor, embedding: Tensor, signs: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """α and β for each link (i, j), and μ and v, from `nodes` = [a, b, μ, v] of K channels each.

    α = c (t + aᵢ + bⱼ) and β = c (t + aⱼ + bᵢ) ⊙ `signs`. c is the link's scale, and t is 1 plus the mean of its
    edges' `features @ embedding`.
    """
    if nodes.shape[0] != links.elimination.num_nodes:
        raise ValueError(f"the graph has {links.elimination.num_nodes} nodes, but x has {len(nodes)} rows")
    nodes = nodes.float() if nodes.element_size() < 4 else nodes
    given = features, embedding, signs, links.scale, links.share
    features, embedding, signs, scale, share = (part.to(nodes.dtype) for part in given)
    if can_fuse(nodes, features, scale) and len(signs) % WIDTH == 0:
        return _Fused.apply(nodes, embedding, features, links.ends, links.of_edge, scale, share, signs[None])
    a, b, mu, values = nodes.chunk(4, 1)
    own = ((features @ embedding) * share[:, None]).to(nodes.dtype)
    t, (i, j) = add_rows(own.new_ones(scale.shape[0], own.shape[1]), links.of_edge, own), links.ends
    alpha, beta = t + take_rows(a, i) + take_rows(b, j), t + take_rows(a, j) + take_rows(b, i)
    return alpha * scale[:, None], beta * scale[:, None] * signs, mu, values


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, nodes: Tensor, embedding: Tensor, *constants: Tensor) -> tuple[Tensor, ...]:
        ctx.save_for_backward(*constants)
        return kernels.contrasts(nodes, embedding, *constants)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return *kernels.contrasts_backward(grads, *ctx.saved_tensors), *[None] * 6
