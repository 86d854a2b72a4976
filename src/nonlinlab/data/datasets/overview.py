"""A few lines that say what was read."""

from collections.abc import Sequence

import numpy as np

from nonlinlab.data.datasets.dataset import Dataset, Spec, Split
from nonlinlab.errors import listed


def overview(
    data: Dataset,
    spec: Spec,
    split: Split | None = None,
    origin: str = "",
    repeats: str = "",
    notes: Sequence[str] = (),
) -> dict[str, str]:
    """Each line under its key in a summary. Without a split, as for a prediction, the target has none."""
    lines = data.overview(spec)
    if split is not None:
        used = np.concatenate(split)
        sizes = ", ".join(f"{len(part):,} {name}" for name, part in split._asdict().items() if len(part))
        rest = f", {len(data) - len(used):,} {'in no part' if len(split.train) else 'not scored'}" * (
            len(used) < len(data)
        )
        lines |= {"target": _target(data, spec, used), "split": f"{sizes}{rest}; {origin}", "repeated": repeats}
    lines["left out"] = ", ".join(f"{name} ({kind})" for name, kind in spec.left_out.items() if split is not None)
    lines["unused"] = listed(data.reading.unused, 30) if data.reading.unused else ""
    lines["note"] = "; ".join(notes)
    return {f"read/{title}": line for title, line in lines.items() if line}


def _target(data: Dataset, spec: Spec, used: np.ndarray) -> str:
    if data.labels is None:
        return data.target_in_words(spec, used)
    values = data.labels.encode(spec.target, spec.outputs)[used]
    if spec.target == "classes":
        counts = np.bincount(values[values >= 0], minlength=len(spec.outputs))
        classes = listed((f"{name} ({count:,})" for name, count in zip(spec.outputs, counts, strict=True)), 20)
        positive = f"; {spec.outputs[spec.positive]} is positive" if len(counts) == 2 else ""
        return f"{data.labels.name}: {len(counts)} classes, {classes}{positive}"
    missing = f"; {np.isnan(values).sum():,} of {values.size:,} values missing" * bool(np.isnan(values).any())
    if spec.target == "labels":
        named = listed((f"{name} ({n:,})" for name, n in zip(spec.outputs, (values == 1).sum(0), strict=True)), 20)
        return f"{len(spec.outputs)} binary labels, with their positives: {named}{missing}"
    spans = [f"{np.fmin.reduce(column):.10g} to {np.fmax.reduce(column):.10g}" for column in values.T]
    kind = "a scalar" if len(spans) == 1 else f"{len(spans)} scalars"
    return f"{data.labels.name}: {kind}, from {listed(spans)}{missing}"
