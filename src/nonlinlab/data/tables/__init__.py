"""From a file's text to typed columns."""
