"""A trained model on data: scores and predictions. Lightning is not imported."""

import inspect
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from nonlinlab.config import Config
from nonlinlab.data import Batch, Dataset, Spec, read_graphs, read_molecules, read_nodes, read_vectors
from nonlinlab.data.batching import Batches
from nonlinlab.data.dataset import Collate
from nonlinlab.errors import UserError
from nonlinlab.runs.files import csv_text, write_atomically
from nonlinlab.tasks import task_for
from nonlinlab.training.assembly import read_data, require_fit, split_data
from nonlinlab.training.checkpoints import Trained

_READERS = {"graphs": read_graphs, "nodes": read_nodes, "vectors": read_vectors, "molecules": read_molecules}


def inference_batches(
    data: Dataset, collate: Collate, indices: np.ndarray, training_size: int, rank: int = 0, ranks: int = 1
) -> Batches:
    # With no gradients to hold, larger batches fit in the same memory.
    return Batches(collate, indices, len(data) if data.single_batch else 4 * training_size, None, rank, ranks)


def answers(model: nn.Module, batches: Iterable[Batch], device: torch.device) -> Iterator[tuple[Tensor, Batch]]:
    for batch in batches:
        with torch.no_grad():
            output = batch.to(device).through(model).cpu()
        yield output, batch


def evaluate(trained: Trained, section: Config) -> dict[str, float]:
    """Scores on the test split of the run's own or generated data, and on every sample of other files."""
    data = read_data(_with_categories(section, trained.spec))
    _require_domain(data, trained.spec)
    collate = data.encode(trained.spec)
    indices = _samples_to_score(data, section, trained)
    if data.labels:
        data.labels.require(indices)
    task = task_for(data.scoring_spec(trained.spec))
    scores = task.score(_answers(trained, data, collate, indices))
    return {"samples": len(indices)} | {f"test/{name}": value for name, value in scores.items()}


def _samples_to_score(data: Dataset, section: Config, trained: Trained) -> np.ndarray:
    if data.split is not None or section.get("split", "auto") not in ("auto", trained.config["data"].get("split")):
        return split_data(data, section).test
    try:
        split = split_data(data, section)
    except UserError:  # the run's way of splitting does not apply, so these are other files
        return np.arange(len(data))
    if data.fingerprint(split) == trained.fingerprint:
        return split.test
    if section.get("path") == trained.config["data"].get("path"):
        raise UserError(
            "The data or its split differs from that of the run, so its test samples are unknown. "
            "To score every sample, give a copy at another data.path."
        )
    return np.arange(len(data))


def predict(trained: Trained, source: Path, destination: Path) -> int:
    """Write a prediction for each sample of `source`, and return their number."""
    spec = trained.spec
    suffix = ".csv" if spec.target in ("classes", "scalars") else ".npz"
    if destination.suffix.lower() != suffix:
        raise UserError(f"This model predicts {spec.target}, so output must end in {suffix}.")
    if not source.exists():
        raise UserError(f"input: {source} does not exist.")
    is_table = destination.resolve().parent == source.resolve() and destination.stem.lower() in (
        "nodes",
        "edges",
        "graphs",
    )
    if is_table or (destination.exists() and destination.samefile(source)):
        raise UserError(f"output would overwrite the input, {destination}.")

    options = {}
    if spec.domain in ("graphs", "nodes"):
        section = _with_categories(trained.config["data"], spec)
        wanted = set(inspect.signature(read_graphs).parameters) - {"path", "dataset", "per_node"}
        options = {key: value for key, value in section.items() if key in wanted}
    data = _READERS[spec.domain](path=str(source), **options)  # type: ignore[operator]
    collate = data.encode(spec, with_targets=False)
    output = torch.cat([output for output, _ in _answers(trained, data, collate, np.arange(len(data)))])
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(
            destination, _table(data.ids, output, spec) if suffix == ".csv" else _archive(data.ids, output)
        )
    except OSError as error:
        raise UserError(f"Cannot write {destination}: {error.strerror}.") from None
    return len(data)


def _with_categories(section: Config, spec: Spec) -> Config:
    """A column is categorical if it was in training, even where this file's values all look like numbers."""
    return section | {"categorical": list(spec.categories)} if "categorical" in section else section


def _require_domain(data: Dataset, spec: Spec) -> None:
    if data.domain != spec.domain:
        raise UserError(f"The model takes {spec.domain}, but the data holds {data.domain}.")


def _answers(trained: Trained, data: Dataset, collate: Collate, indices: np.ndarray) -> Iterator[tuple[Tensor, Batch]]:
    if not data.single_batch:
        require_fit(trained.model, collate(indices[:1]))
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    batches = inference_batches(data, collate, indices, trained.config["data"]["batch_size"])
    return answers(trained.model.to(device), batches, device)


def _table(ids: np.ndarray, output: Tensor, spec: Spec) -> str:
    if spec.target == "classes":
        header = ["prediction", *(f"probability_{name}" for name in spec.outputs)]
        chosen = [spec.outputs[index] for index in output.argmax(1).tolist()]
        rows = [[name, *row] for name, row in zip(chosen, output.double().softmax(1).tolist(), strict=True)]
    else:
        header = ["prediction"] if len(spec.outputs) == 1 else [f"prediction_{name}" for name in spec.outputs]
        rows = output.tolist()
    return csv_text([["id", *header], *([name, *row] for name, row in zip(ids.tolist(), rows, strict=True))])


def _archive(ids: np.ndarray, output: Tensor) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, id=ids, prediction=output.numpy())
    return buffer.getvalue()
