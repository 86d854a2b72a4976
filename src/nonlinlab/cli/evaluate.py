"""`nonlinlab evaluate`."""

import json
from argparse import Namespace

from nonlinlab.cli.arguments import Words, composer_for
from nonlinlab.cli.display import print_summary
from nonlinlab.config import amend, require_trusted
from nonlinlab.config.composition import key_of
from nonlinlab.config.validation import locate_files
from nonlinlab.errors import UserError
from nonlinlab.runs.files import write_atomically


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    run_dir, output, trust = words.required_path("run"), words.path("output"), words.flag("trust")
    if other := [word for word in words.rest if key_of(word).split(".")[0] != "data"]:
        raise UserError(f"evaluate changes only the data, so it does not take {other[0]}.")
    if output and output.exists():
        raise UserError(f"{output} already exists.")
    from nonlinlab.training.checkpoints import load_trained
    from nonlinlab.training.inference import evaluate

    trained = load_trained(run_dir, trust)
    config = trained.config
    if any(key_of(word) == "data.path" for word in words.rest) and config["data"].get("test_path"):
        config = config | {"data": config["data"] | {"test_path": None}}  # or the old test file would be scored
    amended = amend(config, words.rest, composer_for(arguments))
    if not trust and amended["choices"]["data"] == config["choices"]["data"]:
        require_trusted(config["data"])
    scores = evaluate(trained, locate_files(amended["data"]))
    print_summary(scores)
    if output:
        write_atomically(output, json.dumps(scores, indent=1) + "\n")
    return 0
