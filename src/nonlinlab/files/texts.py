"""Files, compressed or not."""

import lzma
import re
import zlib
from pathlib import Path

from nonlinlab.errors import UserError
from nonlinlab.files.memory import require_host_memory

_COMPRESSED = (".gz", ".bz2", ".xz")
_MEMORY_FOR_A_BYTE = 12
_BLOCK = 1 << 26


def plain_name(path: Path) -> str:
    """The file's name in lower case, as it would be if it were not compressed."""
    return (path.stem if path.suffix.lower() in _COMPRESSED else path.name).lower()


class Folder:
    """Files by their plain names. Those that no reader takes are reported as unused."""

    def __init__(self, path: Path) -> None:
        self.path, self.left = path, sorted(path.glob("[!.]*"))
        self.names = [plain_name(file) for file in self.left if file.is_file()]

    def take(self, *names: str) -> Path | None:
        """The one file that has any of these names."""
        files = [file for file in self.left if plain_name(file) in names and file.is_file()]
        if len(files) > 1:
            raise UserError(f"Both {files[0]} and {files[1]} exist; keep one.")
        self.left = [file for file in self.left if file not in files]
        return files[0] if files else None

    def unused(self) -> list[str]:
        return [file.name + "/" * file.is_dir() for file in self.left]


def read_text(path: Path) -> str:
    # These take a tenth of a second, which a study with no file of folds need not wait.
    from bs4.dammit import UnicodeDammit
    from fsspec.implementations.local import LocalFileSystem

    require_host_memory(_MEMORY_FOR_A_BYTE * path.stat().st_size, f"Reading {path}")
    content = bytearray()
    try:
        with LocalFileSystem().open(str(path.absolute()), compression="infer") as file:
            while block := file.read(_BLOCK):  # a compressed file's size is known only as it unpacks
                content += block
                require_host_memory(_MEMORY_FOR_A_BYTE * len(content), f"Reading {path}")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise UserError(f"{path} cannot be read: {error}") from None
    text = UnicodeDammit(bytes(content) or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
