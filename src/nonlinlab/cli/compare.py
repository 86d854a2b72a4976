"""`nonlinlab compare`."""

import sys
from argparse import Namespace

from nonlinlab.cli.arguments import Words, composer_for
from nonlinlab.cli.studies import command_line, exit_code_of, interrupted, own_settings, print_analysis
from nonlinlab.config.composition import key_of
from nonlinlab.runs.files import new_output_dir
from nonlinlab.studies.comparison import run_comparison
from nonlinlab.studies.comparison_plan import DEFAULTS, plan_comparison
from nonlinlab.studies.launcher import chosen_launcher, is_for_hydra
from nonlinlab.studies.study import opened, stored_plan
from nonlinlab.training import signals


def run(arguments: Namespace) -> int:
    composer, words = composer_for(arguments), Words(arguments.overrides)
    resume, trust = words.path("resume"), words.flag("trust")
    workers = own_settings(words, ["workers"]).get("workers")
    of_hydra = words.take(is_for_hydra)
    if resume:
        folder, plan = resume, stored_plan(resume, "compare", trust)
        plan["launcher"] = chosen_launcher(composer, of_hydra, plan.get("launcher"), trust)
        words.require_none_left()
    else:
        folder = words.path("output_dir") or new_output_dir("compare")
        given = own_settings(words, DEFAULTS)
        for key in [key_of(word) for word in words.rest if word.lstrip("+").startswith(("variants.", "datasets."))]:
            section, _, name = key.partition(".")
            given.setdefault(section, {})[name] = words.text(key) or ""
        plan = plan_comparison(composer, words.rest, given)
        plan["launcher"] = chosen_launcher(composer, [*words.rest, *of_hydra])
        plan["command"] = command_line("compare", arguments)
        for line in plan["searches"]:
            print(line, file=sys.stderr)
    try:
        with opened(folder, plan, resume is not None):
            run_comparison(plan, folder, workers)
            from nonlinlab.studies.publishing import publish

            analysis = publish(folder, plan["entries"][0]["candidates"][0])
    except signals.Interrupted:
        return interrupted("compare", folder)
    print_analysis(analysis)
    print(f"\nReport: {folder / 'report.html'}")
    return exit_code_of(analysis)
