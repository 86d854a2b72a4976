"""`nonlinlab sweep`."""

import shlex
from argparse import Namespace
from pathlib import Path

import yaml

from nonlinlab.cli.arguments import Words, composer_for
from nonlinlab.cli.display import print_table
from nonlinlab.cli.studies import command_line, exit_code_of, interrupted, own_settings, print_analysis
from nonlinlab.config.validation import require_whole_number
from nonlinlab.errors import UserError
from nonlinlab.runs.files import new_output_dir, write_atomically
from nonlinlab.studies.launcher import chosen_launcher, is_for_hydra
from nonlinlab.studies.space import wandb_sweep
from nonlinlab.studies.study import Plan, opened, stored_plan
from nonlinlab.studies.sweep_plan import DEFAULTS, plan_sweep, without_password
from nonlinlab.training import signals


def run(arguments: Namespace) -> int:
    composer, words = composer_for(arguments), Words(arguments.overrides)
    resume, trust, storage = words.path("resume"), words.flag("trust"), words.text("storage")
    workers = own_settings(words, ["workers"]).get("workers")
    of_hydra = words.take(is_for_hydra)
    if resume:
        folder, plan = resume, stored_plan(resume, "sweep", trust) | own_settings(words, ["trials"])
        plan["launcher"] = chosen_launcher(composer, of_hydra, plan.get("launcher"), trust)
        words.require_none_left()
        require_whole_number("trials", plan["trials"], 1)
        if plan["storage"] and not storage:
            raise UserError(f"This sweep used a shared storage. Give it again: storage={plan['storage']}")
    else:
        folder, export = words.path("output_dir") or new_output_dir("sweep"), words.path("export")
        given = own_settings(words, DEFAULTS)
        plan = plan_sweep(composer, words.rest, given)
        plan["launcher"] = chosen_launcher(composer, [*words.rest, *of_hydra])
        if export:
            if storage or plan["launcher"] or workers:
                raise UserError("An exported search is run by W&B, so it takes no storage, launcher or workers.")
            overlay = ["--config-dir", str(composer.overlay)] if composer.overlay else []
            return _export(plan, [*overlay, *words.rest], export)
        plan["command"] = without_password(command_line("sweep", arguments))
        plan["storage"] = storage and without_password(storage)
    from nonlinlab.studies.publishing import publish
    from nonlinlab.studies.sweep import Sweep

    try:
        with opened(folder, plan, resume is not None):
            best = Sweep(plan, folder, composer, storage).run(workers)
            analysis = publish(folder, plan["config"])
    except signals.Interrupted:
        return interrupted("sweep", folder)
    if best is None:
        print(f"No trial finished. See {folder / 'report.html'}")
        return 1
    print_table(["Best trial", str(best.number)], [(plan["objective"], best.value), *best.params.items()])
    print_analysis(analysis)
    print(f"\nReport: {folder / 'report.html'}")
    print(f"To train the best config: nonlinlab train --config-path {shlex.quote(str(folder))} --config-name best")
    return exit_code_of(analysis)


def _export(plan: Plan, arguments: list[str], path: Path) -> int:
    if path.exists():
        raise UserError(f"{path} already exists.")
    fixed = [*arguments, f"monitor={plan['config']['monitor'] or 'null'}", "test=false"]
    sweep = wandb_sweep(plan["space"], plan["objective"], plan["direction"] == "maximize", plan["trials"], fixed)
    write_atomically(
        path, yaml.safe_dump({"project": plan["config"]["logger"].get("project")} | sweep, sort_keys=False)
    )
    print(f"Wrote {path}. Next: wandb sweep {shlex.quote(str(path))}")
    return 0
