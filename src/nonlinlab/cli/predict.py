"""`nonlinlab predict`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from nonlinlab.cli.arguments import Words
from nonlinlab.cli.trained_runs import files_of, open_run
from nonlinlab.config import Composer, amend
from nonlinlab.config.amendment import with_current_keys
from nonlinlab.config.composition import key_of
from nonlinlab.config.identity import NOISE_KEYS
from nonlinlab.errors import UserError
from nonlinlab.runs.folder import STUDY_FILE
from nonlinlab.runs.outputs import require_free, write_output
from nonlinlab.runs.status import what_was_read

if TYPE_CHECKING:
    from nonlinlab.inference.prediction import Predictions

_OF_READING = tuple(f"data.{key}" for key in ("columns.", "ignore", "directed", "axes", "length_unit", *NOISE_KEYS))


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    run_dir, source, destination = (words.required_path(key) for key in ("run", "input", "output"))
    trust, overwrite, extrapolate = map(words.flag, ("trust", "overwrite", "extrapolate"))
    device, model, dataset = map(words.text, ("device", "model", "dataset"))
    reading = words.take(lambda word: key_of(word).startswith(_OF_READING))
    words.require_none_left()
    if not source.exists():
        raise UserError(f"input: {source} does not exist.")
    runs = _runs_in(run_dir, model, dataset)
    from nonlinlab.inference.answers import chosen_device
    from nonlinlab.inference.prediction import file_of, input_section, output_suffixes, predict

    def predictions_of(path: Path) -> "Predictions":
        trained = open_run(path, [], trust)
        if destination.suffix.lower() not in (suffixes := output_suffixes(trained.spec)):
            raise UserError(
                f"This model predicts {trained.spec.target}, so output must end in {' or '.join(suffixes)}."
            )
        require_free(destination, overwrite, [source, *files_of(trained.config.data.plain())])
        section = input_section(trained, source, {key_of(word).removeprefix("data.") for word in reading})
        if reading:
            section = amend(trained.config.plain() | {"data": with_current_keys(section)}, reading, Composer())["data"]
        return predict(trained, section, extrapolate, chosen_device(device))

    content, summary = file_of(map(predictions_of, runs), len(runs) > 1, destination.suffix.lower())
    write_output(destination, content)
    print(what_was_read(summary))
    averaged = f", each the mean of {len(runs)} runs," * (len(runs) > 1)
    empty = f"; {summary['unanswered']:,} more rows have a reason instead" * bool(summary["unanswered"])
    print(f"Wrote {summary['samples']:,} predictions{averaged} to {destination}{empty}")
    return 0


def _runs_in(path: Path, model: str | None, dataset: str | None) -> list[Path]:
    if (path / STUDY_FILE).exists():
        from nonlinlab.reports.finding import replicates_of

        return replicates_of(path, model, dataset)
    if model or dataset:
        raise UserError(f"{'model' if model else 'dataset'} chooses among the runs of a study, and {path} is none.")
    return [path]
