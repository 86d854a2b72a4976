"""The user's choices, which every graph reader takes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GraphOptions:
    task: str
    label: list[str]
    directed: bool | None
    categorical: list[str]
    ignore: list[str]
    per_node: bool

    def is_directed(self, default: bool) -> bool:
        return default if self.directed is None else self.directed
