"""The predictions of a trained model, or the mean and spread of several, as a file."""

import io
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from nonlinlab.config import Config
from nonlinlab.config.identity import BEAMFORMING, NOISE_KEYS, is_own_reader, reads_smiles
from nonlinlab.data import Dataset, Spec
from nonlinlab.data.batch import MAIN
from nonlinlab.data.datasets.bounds import first_outlier
from nonlinlab.data.datasets.molecules import Molecules
from nonlinlab.data.datasets.overview import overview
from nonlinlab.data.loading import Batches
from nonlinlab.errors import UserError, listed
from nonlinlab.inference.answers import finite_answers, read_for
from nonlinlab.inference.frames_file import frames_file
from nonlinlab.inference.trained import Trained
from nonlinlab.runs import Summary
from nonlinlab.runs.files import csv_text

_OF_READING = (
    "label", "directed", "ignore", "columns", "edge_features", "graph_features", "scalars", "axes", "length_unit",
)  # fmt: skip


@dataclass(frozen=True)
class Predictions:
    data: Dataset
    spec: Spec
    values: np.ndarray  # probabilities, or values in the user's units; NaN for a sample with a problem
    read: Summary
    further: dict[str, np.ndarray]  # of frames, beside the forces of their atoms


def output_suffixes(spec: Spec) -> tuple[str, ...]:
    if spec.target == "forces":
        return ".npz", ".xyz", ".extxyz"
    return (".csv",) if spec.target in ("classes", "labels", "scalars") else (".npz",)


def input_section(trained: Trained, source: Path, given: Collection[str] = ()) -> Config:
    """How the run read its own files, applied to another. Labels and splits play no part."""
    if trained.spec.domain == "tensors":
        raise UserError("No file format holds this model's kind of input. In Python, call nonlinlab.load(RUN) on it.")
    stored = trained.config.data.plain()
    kind = "smiles" if reads_smiles(stored) else trained.spec.domain
    reader = {"_target_": f"nonlinlab.data.read_{kind}", "path": str(source), "resplit": True}
    if trained.spec.target == "precoders":
        reader |= {"_target_": BEAMFORMING, "axes": ["samples", "antennas", "users"]} | _noise_of(trained, given)
    return reader | {key: stored[key] for key in _OF_READING if key in stored and is_own_reader(stored)}


def _noise_of(trained: Trained, given: Collection[str]) -> Config:
    """The run's own, unless the user gives one of the `NOISE_KEYS`."""
    snr_db, noise_power = trained.config.data.plain().get("snr_db"), trained.spec.noise_power or None
    if {*NOISE_KEYS} <= {*given}:
        raise UserError("data.snr_db and data.noise_power each set the noise. Give one.")
    if {*NOISE_KEYS} & {*given}:
        return {"snr_db": snr_db, "noise_power": None}
    if isinstance(snr_db, list) and noise_power is None:
        raise UserError("This model serves a range of SNR. Give data.snr_db or data.noise_power for the input.")
    return {"snr_db": snr_db, "noise_power": noise_power}


def predict(trained: Trained, section: Config, extrapolate: bool, device: torch.device) -> Predictions:
    spec, data = trained.spec, read_for(trained, section).known_to(trained.spec, trained_only=not extrapolate)
    samples = np.setdiff1d(np.arange(len(data)), list(data.problems))
    if not len(samples):
        raise UserError(f"No sample of {section['path']} can be predicted. Of the first: {data.problems[0]}.")
    batches = Batches(data, spec, with_targets=False)
    outlier = first_outlier(data.measured(spec), spec.bounds)
    if outlier and not extrapolate:
        raise UserError(f"{outlier} To predict all the same, add extrapolate=true.")
    notes = [outlier] if outlier else []
    if trained.data.seen is None:
        notes.append("this run keeps no record of its data's range and edge weights, so the input is not checked")
    summary = {"samples": len(samples)} | overview(data, spec, notes=notes)
    answers = [outputs for outputs, _ in finite_answers(trained, batches, samples, device)]
    output = torch.cat([outputs[MAIN] for outputs in answers])
    if spec.target == "forces":
        names = ["energy"] * ("energy" in spec.properties) + ["stress"] * ("stress" in answers[0])
        further = {name: torch.cat([outputs[name] for outputs in answers]).numpy() for name in names}
        return Predictions(data, spec, output.double().numpy(), summary, further)
    if spec.target in ("classes", "labels"):
        output = output.double().softmax(1) if spec.target == "classes" else output.double().sigmoid()
    values = np.full((len(data), *output.shape[1:]), np.nan, output.numpy().dtype)
    values[samples] = output.numpy()
    return Predictions(data, spec, values, summary, {})


def file_of(runs: Iterable[Predictions], with_spread: bool, suffix: str) -> tuple[str | bytes, Summary]:
    """A file's content with the runs' mean, and what was read. A sample gets a result only if it did from each run."""
    remaining = iter(runs)
    first = next(remaining)
    values, further, problems = [first.values], [first.further], dict(first.data.problems)
    for other in remaining:
        if (other.spec.target, other.spec.outputs) != (first.spec.target, first.spec.outputs):
            raise UserError(
                f"The runs differ in their outputs: {listed(first.spec.outputs)}; {listed(other.spec.outputs)}."
            )
        values.append(other.values)
        further.append(other.further)
        problems = dict(other.data.problems) | problems
    summary = first.read | {"samples": len(first.data) - len(problems), "unanswered": len(problems)}
    if isinstance(first.data, Molecules):
        shared = {name: [run[name] for run in further] for name in first.further if all(name in r for r in further)}
        return frames_file(first.data.frames, {"forces": values, **shared}, suffix), summary
    mean, spread = np.mean(values, 0), np.std(values, 0, ddof=1) if with_spread else None
    if suffix == ".csv":
        return _table(first.data, first.spec, mean, spread, problems), summary
    buffer = io.BytesIO()
    arrays = {"id": first.data.ids, "prediction": mean} | ({} if spread is None else {"spread": spread})
    np.savez(buffer, allow_pickle=True, **arrays)
    return buffer.getvalue(), summary


def _table(data: Dataset, spec: Spec, mean: np.ndarray, spread: np.ndarray | None, problems: dict[int, str]) -> str:
    endings = [""] if spec.target == "scalars" and len(spec.outputs) == 1 else [f"_{name}" for name in spec.outputs]
    results = {"prediction": [spec.outputs[k] for k in mean.argmax(1).tolist()]} if spec.target == "classes" else {}
    kinds = {"prediction" if spec.target == "scalars" else "probability": mean, "spread": spread}
    for kind, values in kinds.items():
        if values is not None:
            results |= {kind + ending: cells for ending, cells in zip(endings, values.T.tolist(), strict=True)}
    for cells in results.values():
        for sample in problems:
            cells[sample] = ""
    echoed = data.echoed()
    reasons = {"reason": [problems.get(sample, "") for sample in range(len(data))]} if echoed else {}
    columns = {"id": list(map(str, data.ids)), **echoed, **results, **reasons}
    return csv_text([list(columns), *zip(*columns.values(), strict=True)])
