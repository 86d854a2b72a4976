"""The unitary-equivariant network, and its ordinary baseline."""
