"""What `compare`, `sweep` and `report` share."""

import shlex
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from nonlinlab.cli.arguments import Words
from nonlinlab.cli.display import print_table
from nonlinlab.config import Config
from nonlinlab.config.composition import key_of, parse
from nonlinlab.training import signals

if TYPE_CHECKING:
    from nonlinlab.reports.analysis import Analysis


def own_settings(words: Words, keys: Collection[str]) -> Config:
    """Take out the words that set the study itself, and not its runs."""
    own = words.take(lambda word: key_of(word) in keys)
    return {o.key_or_group: list(o.sweep_iterator()) if o.is_sweep_override() else o.value() for o in parse(own)}


def command_line(command: str, arguments: Namespace) -> str:
    """The command that repeats a study in a new folder."""
    overlay = ["--config-dir", str(arguments.config_dir)] if arguments.config_dir else []
    return shlex.join(["nonlinlab", command, *overlay, *(w for w in arguments.overrides if key_of(w) != "output_dir")])


def interrupted(command: str, folder: Path) -> int:
    print(f"Interrupted. To go on: nonlinlab {command} resume={shlex.quote(str(folder))}")
    return 128 + (signals.received() or 2)


def exit_code_of(analysis: "Analysis") -> int:
    """1 if a run failed, and 3 if on some data set every run diverged."""
    statuses = analysis.runs["status"]
    all_diverged = (statuses == "diverged").groupby(analysis.runs["dataset"]).all().any()
    return 1 if (statuses == "failed").any() else 3 if all_diverged else 0


def print_analysis(analysis: "Analysis") -> None:
    from nonlinlab.reports.tables import readable, readable_differences

    for section in analysis.sections:
        print(f"\n{section.dataset}: {section.metric}")
        for table in (*readable(section), readable_differences(section)):
            if len(table):
                print_table(list(table.columns), table.to_numpy().tolist())
        print(
            section.verdict, *(f"{claim.text} {claim.verdict}: {claim.evidence}" for claim in section.claims), sep="\n"
        )
