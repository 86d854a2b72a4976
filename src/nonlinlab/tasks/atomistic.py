"""Forces, energies and stress. Each loss is an atom's mean error over the scale of the forces.

A frame that lacks a property has NaN for it, and adds nothing to its loss or scores.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from nonlinlab.data import Batch, Spec
from nonlinlab.nn.atomistic.force_field import volumes
from nonlinlab.tasks.metrics import MeanAbsoluteError
from nonlinlab.tasks.output import Output
from nonlinlab.tasks.regression import Regression, where_known


class Forces(Regression):
    """The error of a force is the length of the difference or, if `squared`, its mean square."""

    references_learn = False

    def __init__(self, spec: Spec, squared: bool = False, **options: Any) -> None:
        super().__init__(spec, **options)
        self.squared = squared

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        errors, frames = torch.sub(*self.for_loss(prediction, batch)), batch.inputs["batch"]
        sizes = errors.square().mean(1) if self.squared else torch.linalg.vector_norm(errors, dim=1)
        return (sizes / frames.sizes[frames.index]).sum()

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        return {"zero": (torch.zeros_like(batch.x) for batch in test)}


class _OfFrames(Output):
    def __init__(self, name: str, spec: Spec, **options: Any) -> None:
        super().__init__(name, **options)
        self.spec, self.scale = spec, spec.output_scale[0]

    def metrics(self) -> dict[str, Metric]:
        return {"mae": MeanAbsoluteError()} | super().metrics()

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        return torch.sub(*self.for_loss(prediction, batch)).abs().sum() / prediction.shape[1:].numel()


class Energies(_OfFrames):
    """Scores of the whole frames' energies. `EnergiesPerAtom` has the loss."""

    def __init__(self, spec: Spec, **options: Any) -> None:
        super().__init__("energy", spec, **options)

    def own_loss(self, prediction: Tensor, batch: Batch) -> Tensor:
        return prediction.new_zeros(())

    def references(self, train: Iterable[Batch], test: list[Batch]) -> dict[str, Iterable[Tensor]]:
        """The best sum of an energy for each atom's element."""

        def counts(batch: Batch) -> Tensor:
            is_of = (batch.inputs["numbers"][:, None] == torch.tensor(self.spec.species)).double()
            return is_of.new_zeros(batch.size, is_of.shape[1]).index_add(0, batch.inputs["batch"].index, is_of)

        rows = torch.cat([torch.column_stack([counts(batch), batch.targets["energy"]]) for batch in train])
        rows = rows[~rows[:, -1].isnan()]
        energies = torch.linalg.pinv(rows[:, :-1], rtol=1e-8) @ rows[:, -1]
        return {"composition": (counts(batch) @ energies for batch in test)}


class EnergiesPerAtom(_OfFrames):
    def __init__(self, spec: Spec, **options: Any) -> None:
        super().__init__("energy", spec, **options)
        self.prefix = "energy_per_atom_"

    def for_metrics(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        sizes = batch.inputs["batch"].sizes
        return prediction / sizes, batch.targets["energy"] / sizes

    def for_loss(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        prediction, target = self.for_metrics(prediction, batch)
        return where_known(prediction / self.scale, target / self.scale)


class Stress(_OfFrames):
    """The loss compares virials per atom, which are energies too."""

    def __init__(self, spec: Spec, **options: Any) -> None:
        super().__init__("stress", spec, **options)

    def for_loss(self, prediction: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        factor = (volumes(batch.inputs["cell"]) / (batch.inputs["batch"].sizes * self.scale))[:, None, None]
        return where_known(prediction * factor, batch.targets["stress"] * factor)
