"""The one exception that means "fix your config or file"."""


class UserError(Exception):
    """Its message names the cause; the commands print it without a traceback and exit with 2."""
