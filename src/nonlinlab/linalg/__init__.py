"""Matrix functions applied to each graph of a batch."""

from nonlinlab.linalg.diagonalization import diagonalize, singular_values, stock_diagonalize
from nonlinlab.linalg.elimination import Elimination, elimination_ranks
from nonlinlab.linalg.projection import projector
from nonlinlab.linalg.segments import Segments
from nonlinlab.linalg.sparse import SparseMatrix
from nonlinlab.linalg.spectral import spectral_map
from nonlinlab.linalg.walks import return_probabilities

__all__ = [
    "Elimination",
    "Segments",
    "SparseMatrix",
    "diagonalize",
    "elimination_ranks",
    "projector",
    "return_probabilities",
    "singular_values",
    "spectral_map",
    "stock_diagonalize",
]
