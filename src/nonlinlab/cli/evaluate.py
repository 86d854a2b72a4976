"""`nonlinlab evaluate`."""

import json
from argparse import Namespace

from nonlinlab.cli.arguments import Words, composer_for
from nonlinlab.cli.display import print_summary
from nonlinlab.cli.trained_runs import files_of, open_run
from nonlinlab.config import amend, require_trusted
from nonlinlab.config.composition import key_of
from nonlinlab.config.ignored import refuse_overruled
from nonlinlab.config.validation import checked_data
from nonlinlab.errors import UserError
from nonlinlab.runs.folder import json_safe
from nonlinlab.runs.outputs import require_free, write_output
from nonlinlab.runs.status import what_was_read


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    run_dir, output = words.required_path("run"), words.path("output")
    trust, overwrite = words.flag("trust"), words.flag("overwrite")
    device = words.text("device")
    if other := [word for word in words.rest if key_of(word).split(".")[0] != "data"]:
        raise UserError(f"evaluate changes only the data, so it does not take {other[0]}.")
    if output and output.suffix.lower() != ".json":
        raise UserError("output must end in .json.")
    from nonlinlab.inference.answers import chosen_device
    from nonlinlab.inference.evaluation import evaluate

    trained = open_run(run_dir, words.rest, trust)
    config = trained.config.plain()
    stored, given = config["data"], {key_of(w).removeprefix("data.") for w in words.rest}
    # With other data, the run's own test file or data set would otherwise be scored.
    replaced = {"path": ("test_path", "dataset"), "dataset": ("path",), "snr_db": ("noise_power",)}
    section = stored | {key: None for name in given for key in replaced.get(name, ()) if key in stored}
    amended = amend(config | {"data": section}, words.rest, composer_for(arguments))
    if not trust:
        require_trusted([config["task"], section if amended["choices"]["data"] == config["choices"]["data"] else None])
    section = checked_data(amended["data"]).plain()
    refuse_overruled(section, [f"data.{key}" for key in given])
    if output:
        require_free(output, overwrite, files_of(stored, section))
    scores = evaluate(trained, section, given, chosen_device(device))
    print(what_was_read(scores))
    print_summary(scores)
    if output:
        write_output(output, json.dumps(json_safe(scores), indent=1) + "\n")
    return 0
