"""Generators and file readers, each of which returns a `Dataset`. Only the data modules import Lightning."""

from nonlinlab.data.batch import Batch
from nonlinlab.data.datasets.dataset import Dataset, Spec, Split
from nonlinlab.data.datasets.features import Features
from nonlinlab.data.datasets.generators import (
    circular_skip_links,
    cycle_counts,
    lennard_jones,
    point_clouds,
    projection,
    synthetic_graphs,
)
from nonlinlab.data.datasets.graphs import Graphs
from nonlinlab.data.datasets.targets import Labels
from nonlinlab.data.datasets.vectors import Vectors
from nonlinlab.data.readers.channel_sources import beamforming
from nonlinlab.data.readers.graph_files import read_graphs, read_nodes
from nonlinlab.data.readers.molecule_files import read_molecules
from nonlinlab.data.readers.smiles import read_smiles
from nonlinlab.data.readers.vector_files import read_vectors

__all__ = [
    "Batch",
    "Dataset",
    "Features",
    "Graphs",
    "Labels",
    "Spec",
    "Split",
    "Vectors",
    "beamforming",
    "circular_skip_links",
    "cycle_counts",
    "lennard_jones",
    "point_clouds",
    "projection",
    "read_graphs",
    "read_molecules",
    "read_nodes",
    "read_smiles",
    "read_vectors",
    "synthetic_graphs",
]
