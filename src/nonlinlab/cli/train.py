"""`nonlinlab train`."""

import shlex
from argparse import Namespace
from pathlib import Path

import yaml

from nonlinlab.cli.arguments import Words, composer_for
from nonlinlab.cli.display import print_summary, print_table
from nonlinlab.config import Composer, Config, RunConfig, amend, require_trusted, validate
from nonlinlab.config.amendment import PRESETS, with_current_sections
from nonlinlab.config.composition import keys_of
from nonlinlab.config.identity import SPLIT_METHODS
from nonlinlab.config.ignored import refuse_ignored
from nonlinlab.config.validation import default_labels
from nonlinlab.errors import UserError
from nonlinlab.runs import RunFolder
from nonlinlab.runs.files import new_output_dir
from nonlinlab.runs.keys import headline_score
from nonlinlab.runs.status import exit_code
from nonlinlab.training import devices, launch
from nonlinlab.training.wandb_run import under_sweep_agent


def run(arguments: Namespace) -> int:
    composer, words = composer_for(arguments), Words(arguments.overrides)
    output_dir, resume, trust = words.path("output_dir"), words.path("resume"), words.flag("trust")
    if resume and (arguments.multirun or output_dir not in (None, resume)):
        raise UserError("resume continues one run in its own folder, so it takes neither -m nor output_dir.")
    if arguments.multirun:
        return _grid(composer, words.rest, output_dir or new_output_dir("grid"))
    if resume:
        config = launch.resumed_config(RunFolder(resume), words.rest, composer, trust)
        shown = config.plain()
    else:
        shown, is_stored = _composed(composer, words, trust)
        output_dir = output_dir or (shown["output_dir"] and Path(shown["output_dir"]).expanduser().absolute())
    if arguments.cfg:
        print(yaml.safe_dump(shown, sort_keys=False, allow_unicode=True), end="")
        return 0
    if not resume:
        config = _new_config(shown, keys_of(words.rest), is_stored)
    devices.require_one_process_each(config.trainer)
    if not (resume or output_dir) and devices.external_rank(config.trainer) is not None:
        raise UserError("Under srun or torchrun, set output_dir, so that all ranks agree on the folder.")

    folder = RunFolder(resume or output_dir or new_output_dir(config.name))
    summary = launch.train(config, folder, resume=resume is not None)
    if summary is None:
        return 0
    print_summary(summary)
    print(f"Run folder: {folder.path}")
    # A sweep agent gives up after a few failures, and a diverged trial is a result.
    return 0 if summary["status"] == "diverged" and under_sweep_agent() else exit_code(summary)


def _composed(composer: Composer, words: Words, trust: bool) -> tuple[Config, bool]:
    """A new run's config, and whether it comes from a stored one: that of --config-path, or of `init_from`."""
    given, parent = keys_of(words.rest), words.path("init_from")
    origin = {"init_from": parent and str(parent)} if "init_from" in given else {}
    if composer.holds_stored_config():
        return _again(composer.compose([]), words.rest, composer) | origin, True
    if parent is None or given & {*PRESETS}:
        return composer.compose(words.rest) | origin, False
    stored = RunFolder(parent).config() if not parent.is_file() else _config_in(parent)
    if not trust:
        require_trusted(stored)
    stored |= {"test": True, "name": None, "dataset": None, "group": None}
    if "data.path" in given:  # the run's other files belong to its own data
        section = stored["data"]
        section |= dict.fromkeys(section.keys() & {"test_path", "dataset"})
        section |= {"split": "auto"} if section.get("split") not in (None, *SPLIT_METHODS) else {}
    return _again(stored, words.rest, composer) | origin, True


def _config_in(checkpoint: Path) -> Config:
    from nonlinlab.inference.checkpoint import read_checkpoint

    return read_checkpoint(checkpoint)["config"]


def _again(stored: Config, overrides: list[str], composer: Composer) -> Config:
    """A run's or a sweep's config has no groups or interpolations left for Hydra to apply the overrides to."""
    stored = stored | {key: None for key, label in default_labels(stored).items() if stored[key] == label}
    return amend(with_current_sections(stored), overrides, Composer(overlay=composer.overlay))


def _new_config(composed: Config, given: set[str], is_stored: bool) -> RunConfig:
    if of_studies := sorted(key for key in given if key.startswith(("compare.", "sweep."))):
        raise UserError(f"{of_studies[0]} is a setting of `nonlinlab {of_studies[0].split('.')[0]}`, not of one run.")
    config = validate(composed)
    if not under_sweep_agent():  # which draws every key of its space, whether or not the others leave it an effect
        refuse_ignored(config.plain(), given, only=is_stored)
    return config


def _grid(composer: Composer, overrides: list[str], folder: Path) -> int:
    from nonlinlab.studies.grid import run_grid

    summaries = run_grid(composer, overrides, folder, shlex.join(["nonlinlab", "train", "-m", *overrides]))
    logged = {key for summary in summaries for key in summary}
    headline = headline_score(logged)
    scores = dict.fromkeys([headline, *{headline.replace("accuracy", "auroc")} & logged])
    keys = ("name", "dataset", "seed", "status", *scores)
    print_table(keys, ([summary.get(key, "") for key in keys] for summary in summaries))
    print(f"Grid folder: {folder}")
    codes = {exit_code(summary) for summary in summaries} - {0}
    return min(codes, default=0)
