"""A trained model's answers for a data set."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nonlinlab.config import Config
from nonlinlab.data import Batch, Dataset
from nonlinlab.data.batch import MAIN, outputs_of
from nonlinlab.data.loading import Batches
from nonlinlab.data.reading import as_in_training, read_source
from nonlinlab.errors import UserError
from nonlinlab.inference.assembly import fitting, require_fit
from nonlinlab.inference.trained import Trained

Answers = Iterator[tuple[dict[str, Tensor], Batch]]
"""Each batch with the model's outputs, on the CPU."""


def chosen_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device("cuda" if name == "gpu" else str(name))
        torch.zeros(1, dtype=torch.float64).to(device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"device={name} cannot be used: {reason}. It may be auto, cpu, gpu or cuda:N.") from None
    return device


def read_for(trained: Trained, section: Config, with_left_out: bool = False) -> Any:
    """Data in a model's terms. A name that its run was given need not be in this data, but any other must."""
    spec = trained.spec
    data = read_source(as_in_training(section, spec, with_left_out), trained.data_names)
    if isinstance(data, Dataset) and data.domain != spec.domain:
        raise UserError(f"The model takes {spec.domain}, but the data holds {data.domain}.")
    return data


def answers(trained: Trained, batches: Iterable[Batch], device: torch.device) -> Answers:
    model = trained.model.to(device)
    for batch in batches:
        with fitting(), torch.no_grad():
            outputs = outputs_of(model, batch.to(device))
        yield {name: output.cpu() for name, output in outputs.items()}, batch


def finite_answers(trained: Trained, batches: Batches, indices: np.ndarray, device: torch.device) -> Answers:
    if not batches.data.single_batch:
        require_fit(trained.model.to(device), batches.collate(indices[:1]).to(device))
    done = 0
    for outputs, batch in answers(trained, batches.in_order(indices, trained.config.data.batch_size), device):
        if not (finite := outputs[MAIN].isfinite()).all():
            row = (~finite).nonzero()[0, 0]
            sample = indices[done + int(batch.inputs["batch"].index[row] if "numbers" in batch.inputs else row)]
            raise UserError(f"The model's answer for sample {batches.data.ids[sample]} is NaN or infinite.")
        done += batch.size
        yield outputs, batch
