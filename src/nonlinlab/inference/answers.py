"""A model's answers for a data set. Lightning is not imported."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from nonlinlab.config import Config
from nonlinlab.data import Batch, Dataset, Spec
from nonlinlab.data.batching import Batches
from nonlinlab.data.datasets.dataset import Collate
from nonlinlab.errors import UserError
from nonlinlab.inference.trained import Trained
from nonlinlab.training.assembly import require_fit
from nonlinlab.training.reading import as_in_training, names_in, read_data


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


def read_for(trained: Trained, section: Config, with_left_out: bool = False) -> Dataset:
    """Data in a model's terms. A name that its run was given need not be in this data, but any other must."""
    spec: Spec = trained.spec
    inherited = names_in(trained.config["data"]) | {*spec.numeric, *spec.categories, *spec.left_out}
    data = read_data(as_in_training(section, spec, with_left_out), inherited)
    if data.domain != spec.domain:
        raise UserError(f"The model takes {spec.domain}, but the data holds {data.domain}.")
    return data


def finite_answers(
    trained: Trained, data: Dataset, collate: Collate, indices: np.ndarray
) -> Iterator[tuple[Tensor, Batch]]:
    if not data.single_batch:
        require_fit(trained.model, collate(indices[:1]))
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    batches, done = inference_batches(data, collate, indices, trained.config["data"]["batch_size"]), 0
    for output, batch in answers(trained.model.to(device), batches, device):
        if not output.isfinite().all():
            sample = indices[done + int((~output.isfinite()).nonzero()[0, 0])]
            raise UserError(f"The model's answer for sample {data.ids[sample]} is NaN or infinite.")
        done += batch.size
        yield output, batch
