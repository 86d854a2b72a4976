"""Measures of how steadily a model trains and behaves. docs/stability.md defines each."""

from nonlinlab.stability.symmetry import symmetry_error

__all__ = ["symmetry_error"]
