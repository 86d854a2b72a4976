"""A JSON file of splits: one object, or a list with one for each fold."""

import json
from pathlib import Path
from typing import Any

from nonlinlab.errors import UserError
from nonlinlab.files.texts import plain_name, read_text


def holds_folds(path: Path) -> bool:
    return plain_name(path).endswith(".json")


def read_folds(path: Path) -> list[Any]:
    """Each fold, as the file has it."""
    try:
        content = json.loads(read_text(path))
    except (OSError, ValueError) as error:
        raise UserError(f"The folds in {path} cannot be read: {error}") from None
    return content if isinstance(content, list) and content else [content]
