"""A trained model's predictions, as a file."""

import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from nonlinlab.config import Config
from nonlinlab.config.identity import is_own_reader
from nonlinlab.data import Spec
from nonlinlab.data.batch import MAIN
from nonlinlab.data.datasets.bounds import first_outlier
from nonlinlab.data.datasets.overview import overview
from nonlinlab.data.loading import Batches
from nonlinlab.errors import UserError
from nonlinlab.inference.answers import finite_answers, read_for
from nonlinlab.inference.trained import Trained
from nonlinlab.runs import Summary
from nonlinlab.runs.files import csv_text


def output_suffix(spec: Spec) -> str:
    return ".csv" if spec.target in ("classes", "scalars") else ".npz"


def input_section(trained: Trained, source: Path) -> Config:
    """How the run read its own files, applied to another. Labels and splits play no part."""
    if trained.spec.domain == "tensors":
        raise UserError("No file format holds this model's kind of input. In Python, call nonlinlab.load(RUN) on it.")
    stored = trained.config.data.plain()
    reader = {"_target_": f"nonlinlab.data.read_{trained.spec.domain}", "path": str(source), "resplit": True}
    keys = ("label", "directed", "ignore", "columns") if is_own_reader(stored) else ()
    return reader | {key: stored[key] for key in keys if key in stored}


def predict(trained: Trained, section: Config, extrapolate: bool, device: torch.device) -> tuple[str | bytes, Summary]:
    """The file's content, with a prediction for each sample, and what was read."""
    spec, data = trained.spec, read_for(trained, section)
    batches = Batches(data, spec, with_targets=False)
    outlier = first_outlier(data.measured(spec), spec.bounds)
    if outlier and not extrapolate:
        raise UserError(f"{outlier} To predict all the same, add extrapolate=true.")
    notes = [outlier] if outlier else []
    if trained.data.seen is None:
        notes.append("this run keeps no record of its data's range and edge weights, so the input is not checked")
    output = torch.cat([outputs[MAIN] for outputs, _ in finite_answers(trained, batches, np.arange(len(data)), device)])
    content = _table(data.ids, output, spec) if output_suffix(spec) == ".csv" else _archive(data.ids, output)
    return content, {"samples": len(data)} | overview(data, spec, notes=notes)


def _table(ids: np.ndarray, output: Tensor, spec: Spec) -> str:
    if spec.target == "classes":
        header = ["prediction", *(f"probability_{name}" for name in spec.outputs)]
        chosen = [spec.outputs[index] for index in output.argmax(1).tolist()]
        rows = [[name, *row] for name, row in zip(chosen, output.double().softmax(1).tolist(), strict=True)]
    else:
        header = ["prediction"] if len(spec.outputs) == 1 else [f"prediction_{name}" for name in spec.outputs]
        rows = output.tolist()
    return csv_text([["id", *header], *([name, *row] for name, row in zip(map(str, ids), rows, strict=True))])


def _archive(ids: np.ndarray, output: Tensor) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, id=ids, prediction=output.numpy())
    return buffer.getvalue()
