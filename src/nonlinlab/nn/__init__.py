"""Layers and networks as plain torch modules. Importing them loads no Lightning, Hydra or W&B."""

from nonlinlab.nn import diagnostics
from nonlinlab.nn.atomistic.equivariant_gnn import EquivariantGNN
from nonlinlab.nn.atomistic.force_field import ForceField
from nonlinlab.nn.equivariant.activation import GeneralisedActivation
from nonlinlab.nn.equivariant.baseline import MLP
from nonlinlab.nn.equivariant.linear import EquivariantLinear
from nonlinlab.nn.equivariant.mlp import EquivariantMLP
from nonlinlab.nn.equivariant.sets import EquivariantSet
from nonlinlab.nn.equivariant.unitary import haar_unitary
from nonlinlab.nn.graph.any_network import AnyGraphNetwork
from nonlinlab.nn.graph.diagonalize_conv import DiagonalizeConv
from nonlinlab.nn.graph.gcn_conv import GCNConv
from nonlinlab.nn.graph.gin_conv import GINConv
from nonlinlab.nn.graph.gine_conv import GINEConv
from nonlinlab.nn.graph.layer import GraphLayer
from nonlinlab.nn.graph.linear_conv import LinearConv
from nonlinlab.nn.graph.network import GraphNetwork
from nonlinlab.nn.graph.projector_conv import ProjectorConv
from nonlinlab.nn.graph.spectral_conv import SpectralConv, SpectralMap

__all__ = [
    "MLP",
    "AnyGraphNetwork",
    "DiagonalizeConv",
    "EquivariantGNN",
    "EquivariantLinear",
    "EquivariantMLP",
    "EquivariantSet",
    "ForceField",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GeneralisedActivation",
    "GraphLayer",
    "GraphNetwork",
    "LinearConv",
    "ProjectorConv",
    "SpectralConv",
    "SpectralMap",
    "diagnostics",
    "haar_unitary",
]
