"""Layers and networks as plain torch modules. Importing them loads no Lightning, Hydra or W&B."""

from nonlinlab.nn.activation import GeneralisedActivation
from nonlinlab.nn.diagonalize_conv import DiagonalizeConv
from nonlinlab.nn.equivariant_linear import EquivariantLinear
from nonlinlab.nn.equivariant_mlp import EquivariantMLP
from nonlinlab.nn.gcn_conv import GCNConv
from nonlinlab.nn.gin_conv import GINConv
from nonlinlab.nn.graph_layer import GraphLayer
from nonlinlab.nn.graph_network import GraphNetwork
from nonlinlab.nn.linear_conv import LinearConv
from nonlinlab.nn.mlp import MLP
from nonlinlab.nn.spectral_conv import SpectralConv, SpectralMap
from nonlinlab.nn.unitary import haar_unitary

__all__ = [
    "MLP",
    "DiagonalizeConv",
    "EquivariantLinear",
    "EquivariantMLP",
    "GCNConv",
    "GINConv",
    "GeneralisedActivation",
    "GraphLayer",
    "GraphNetwork",
    "LinearConv",
    "SpectralConv",
    "SpectralMap",
    "haar_unitary",
]
