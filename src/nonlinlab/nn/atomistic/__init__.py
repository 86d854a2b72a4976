"""Models of atoms in space."""
