"""The one exception that means "fix your config or file", and the lists in its messages."""

from collections.abc import Iterable


class UserError(Exception):
    """Its message names the cause; the commands print it without a traceback and exit with 2."""


def listed(items: Iterable[object], most: int = 10) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more or "none"
