"""Sizes past which input is refused before it is loaded."""

import psutil

from nonlinlab.errors import UserError

MOST_CATEGORIES = 1000
MOST_ATOMS = 200


def require_memory(size: float, what: str) -> None:
    available = psutil.virtual_memory().available
    if size > available:
        raise UserError(f"{what} would need about {size / 1e9:,.1f} GB of memory; {available / 1e9:.1f} GB is free.")
