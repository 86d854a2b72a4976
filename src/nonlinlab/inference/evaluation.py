"""A trained model's scores, on samples that it has not seen."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nonlinlab.config import Config
from nonlinlab.config.identity import SPLIT_KEYS, SPLIT_METHODS
from nonlinlab.data import Dataset, Spec, Split
from nonlinlab.data.datasets.bounds import first_outlier
from nonlinlab.data.datasets.overview import overview
from nonlinlab.data.loading import Batches
from nonlinlab.data.reading import split_data
from nonlinlab.data.splits import given_splits
from nonlinlab.errors import UserError
from nonlinlab.inference.answers import answers, finite_answers, read_for
from nonlinlab.inference.trained import Trained
from nonlinlab.runs import Summary
from nonlinlab.tasks import Task, task_for

_NONE = np.zeros(0, np.int64)


def evaluate(trained: Trained, section: Config, given: Collection[str], device: torch.device) -> Summary:
    """`given` are the keys of the data section that come from the user now, and not from the run."""
    data = read_for(trained, section, with_left_out=True)
    if not isinstance(data, Dataset):
        return _on_data_module(trained, data, section["seed"], device)
    data = data.known_to(trained.spec, trained_only=False)
    batches, task = Batches(data, trained.spec), _task(trained, data.scoring_spec(trained.spec))
    notes = [note] if (note := first_outlier(data.measured(trained.spec), trained.spec.bounds)) else []

    def scores(part: str, samples: np.ndarray) -> Summary:
        if data.labels:
            data.labels.require(samples, trained.spec.outputs if trained.spec.target == "classes" else ())
        result = {f"{part}/{k}": v for k, v in task.score(finite_answers(trained, batches, samples, device)).items()}
        if part == "unseen" or task.outputs[0].references_learn:
            return result
        references = task.references((), batches.in_order(samples, trained.config.data.batch_size))
        return result | {f"reference/{name}": value for name, value in references.items()}

    paths = [part.get("path") or "" for part in (section, trained.config.data.plain())]
    own_place = all(paths) and Path(paths[0]).resolve() == Path(paths[1]).resolve()
    if (samples := _own_test_samples(trained, data, section)) is not None:
        result, origin = scores("test", samples), "the run's own test split"
    else:
        samples, origin, all_marked = _candidates(data, section, {*given} & {*SPLIT_KEYS, "group"})
        seen = _seen(trained, data, own_place)
        if seen is None:
            notes.append(
                "this run does not know its training samples, and its data is gone or no longer reads as it did"
            )
            result = scores("test" if (all_marked and not own_place) or data.generated else "unchecked", samples)
        elif all_marked and not own_place:
            unseen = samples[~seen[samples]]
            result = {"seen_in_training": len(samples) - len(unseen)} | scores("test", samples)
            if len(unseen) < len(samples):
                notes.append(f"all are marked test, but the run has seen {len(samples) - len(unseen):,} of them")
                result |= scores("unseen", unseen) if len(unseen) else {}
        elif seen[samples].all():
            raise UserError(
                f"The run trained or validated on all {len(samples):,} samples to be scored ({origin}), "
                "or on ones with the same inputs. To score a file whole, mark all of it test."
            )
        else:
            left_out, samples = int(seen[samples].sum()), samples[~seen[samples]]
            origin += f", less {left_out:,} that the run trained or validated on" * bool(left_out)
            result = {"left_out": left_out} | scores("test", samples)
    lines = overview(data, trained.spec, Split(_NONE, _NONE, samples), origin, notes=notes)
    return {"samples": len(samples), **result, **lines}


def _task(trained: Trained, spec: Spec) -> Task:
    task = task_for(spec, trained.config.task)
    task.load_state_dict(trained.task_weights)
    return task


def _on_data_module(trained: Trained, module: Any, seed: int, device: torch.device) -> Summary:
    """Nothing tells whether the run has seen the samples of another data module than its own."""
    from nonlinlab.data.foreign_module import ForeignData  # which imports Lightning

    data = ForeignData(module, seed, trained.data)
    part = "test" if data.record.fingerprint == trained.data.fingerprint else "unchecked"
    scores = _task(trained, trained.spec).score(answers(trained, data.batches_of("test"), device))
    lines = {key: line for key, line in data.facts().items() if key.startswith("read/")}
    return {"samples": data.sizes["test"], **{f"{part}/{name}": value for name, value in scores.items()}, **lines}


def _own_test_samples(trained: Trained, data: Dataset, section: Config) -> np.ndarray | None:
    with suppress(UserError):  # the run's way of splitting need not apply to other files
        split = split_data(data, section)
        if data.fingerprint(split) == trained.data.fingerprint:
            return np.setdiff1d(split.test, trained.data.withheld)
    return None


def _candidates(data: Dataset, section: Config, asked: set[str]) -> tuple[np.ndarray, str, bool]:
    """The samples that the user means to score, in words too, and whether all of the data is marked test."""
    labelled = np.flatnonzero(~data.is_left_out)
    if "split" in asked and section["split"] not in SPLIT_METHODS[1:]:
        section = section | {key: value for key, value in (("folds", None), ("fold", 0)) if key not in asked}
    asked -= {"split_codes"}
    split, resplit = section["split"] if "split" in asked else "auto", "resplit" in asked and section["resplit"]
    marked, origin = given_splits(data, split, resplit, section.get("split_codes", ()))
    test = np.intersect1d(marked[0].test, labelled) if len(marked) == 1 else _NONE
    if len(test) == len(labelled) or (len(test) and not asked):
        return test, f"the test part of {origin}", len(test) == len(labelled)
    if asked or len(marked) > 1:
        phrases: list[str] = []
        return split_data(data, section, phrases.append).test, "; ".join(phrases), False
    return labelled, "every sample", False


def _seen(trained: Trained, data: Dataset, own_place: bool) -> np.ndarray | None:
    """Whether the run trained or validated on each sample, if that is known."""
    if (seen := trained.data.seen) is None:
        return None
    signatures = seen.signatures_of(data, trained.spec)
    if own_place and seen.lacking_in(signatures):
        raise UserError(
            "Samples that the run trained on have been changed or removed since, so they cannot be told from new ones. "
            "Put the samples to be scored in a file of their own, and give that as data.path."
        )
    return seen.includes(signatures)
