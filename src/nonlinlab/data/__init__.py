"""Generators and file readers. Each returns a `Dataset`, which says what it holds."""

from nonlinlab.data.dataset import Batch, Dataset, Spec, Split
from nonlinlab.data.generators import beamforming, lennard_jones, projection, synthetic_graphs
from nonlinlab.data.graph_files import read_graphs, read_nodes
from nonlinlab.data.graphs import Graphs
from nonlinlab.data.molecule_files import read_molecules
from nonlinlab.data.targets import Labels
from nonlinlab.data.vectors import Vectors, read_vectors

__all__ = [
    "Batch",
    "Dataset",
    "Graphs",
    "Labels",
    "Spec",
    "Split",
    "Vectors",
    "beamforming",
    "lennard_jones",
    "projection",
    "read_graphs",
    "read_molecules",
    "read_nodes",
    "read_vectors",
    "synthetic_graphs",
]
