"""`nonlinlab predict`."""

from argparse import Namespace

from nonlinlab.cli.arguments import Words
from nonlinlab.cli.trained_runs import files_of, open_run
from nonlinlab.config import Composer, amend
from nonlinlab.config.amendment import with_current_keys
from nonlinlab.config.composition import key_of
from nonlinlab.errors import UserError
from nonlinlab.runs.outputs import require_free, write_output
from nonlinlab.runs.status import what_was_read


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    run_dir, source, destination = (words.required_path(key) for key in ("run", "input", "output"))
    trust, overwrite, extrapolate = map(words.flag, ("trust", "overwrite", "extrapolate"))
    device = words.text("device")
    reading = words.take(lambda word: key_of(word).startswith(("data.columns.", "data.ignore", "data.directed")))
    words.require_none_left()
    if not source.exists():
        raise UserError(f"input: {source} does not exist.")
    from nonlinlab.inference.answers import chosen_device
    from nonlinlab.inference.prediction import input_section, output_suffix, predict

    trained = open_run(run_dir, [], trust)
    if destination.suffix.lower() != (suffix := output_suffix(trained.spec)):
        raise UserError(f"This model predicts {trained.spec.target}, so output must end in {suffix}.")
    require_free(destination, overwrite, [source, *files_of(trained.config.data.plain())])
    section = input_section(trained, source)
    if reading:
        section = amend(trained.config.plain() | {"data": with_current_keys(section)}, reading, Composer())["data"]
    content, summary = predict(trained, section, extrapolate, chosen_device(device))
    write_output(destination, content)
    print(what_was_read(summary))
    print(f"Wrote {summary['samples']:,} predictions to {destination}")
    return 0
