"""The W&B workspace, as code."""

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from nonlinlab.runs.keys import SCORES

_VIEW = "nonlinlab"
_LAYERS = range(3)
CURVES = {
    "Curves": ["train/loss", "val/loss", *(f"val/{name}" for name in SCORES if name != "loss")],
    "Stability": [f"stability/{name}" for name in ("grad_norm_mean", "grad_norm_max", "update_ratio", "input_gain")],
    "Spectra": [
        *(f"stability/{name}" for name in ("min_relative_gap", "effective_rank", "sign_flip_rate")),
        *(f"spectrum/layer{layer}/sigma{k}" for layer in _LAYERS for k in (1, 2)),
    ],
    "Projector": ["stability/edge_share", "stability/max_inflation"],
    "Equivariance and κ": [
        "stability/symmetry_error",
        *(f"gates/layer{layer}/{name}" for name in ("kappa", "closed_share") for layer in _LAYERS),
    ],
}
SUMMARIES = [
    f"stability/{name}"
    for name in ("loss_roughness", "loss_spikes", "epochs_to_converge", "generalisation_gap", "nonfinite_steps")
]
SEARCHED = ["optimizer.lr", "optimizer.weight_decay", "model.hidden_channels", "model.num_layers"]
OBJECTIVE = "val/loss"


def sections() -> list[workspaces.Section]:
    model, objective = panels.Config("name"), panels.SummaryMetric(OBJECTIVE)
    content = {
        title: [
            panels.LinePlot(
                title=key,
                x="epoch",
                y=[key],
                log_y=key.endswith(("error", "mse")) or None,
                groupby=model,
                groupby_aggfunc="mean",
                groupby_rangefunc="stddev",
            )
            for key in keys
        ]
        for title, keys in CURVES.items()
    }
    content["Stability"] += [panels.BarPlot(title=key, metrics=[key], groupby=model) for key in SUMMARIES]
    axes = [*map(panels.Config, SEARCHED), objective]
    content["Sweep"] = [
        panels.ParallelCoordinatesPlot(columns=[panels.ParallelCoordinatesPlotColumn(axis) for axis in axes]),
        panels.ParameterImportancePlot(with_respect_to=OBJECTIVE),
    ]
    return [workspaces.Section(name=title, panels=items, is_open=True) for title, items in content.items()]


def upload(entity: str, project: str) -> str:
    """Create the view or replace its panels, and return its address."""
    workspace = workspaces.Workspace(entity, project, name=_VIEW)
    workspace._internal_name = f"nw-{_VIEW}-v"  # a fixed address, at which the next call finds the view again
    try:
        workspace = workspaces.Workspace.from_url(workspace.url)
    except ValueError as error:
        if str(error).startswith("Project"):
            wandb.Api().create_project(project, entity)
    workspace.sections = sections()
    workspace.settings.x_axis = "epoch"
    return workspace.save().url
