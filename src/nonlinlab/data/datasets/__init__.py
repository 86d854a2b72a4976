"""Samples in memory, the generators that make them, and what is measured on them."""
