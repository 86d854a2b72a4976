import ase.io
from helpers import FEW, copper_frames

from nonlinlab.config import flatten
from nonlinlab.reports.workspace import sections


def test_every_panel_shows_keys_that_real_runs_log(train, tmp_path):
    runs = "", "model=projector_gnn", "model=equivariant_mlp", "experiment=beamforming"
    folders = [train(*words.split(), *FEW) for words in runs]
    ase.io.write(tmp_path / "m.xyz", copper_frames(12, sizes=[(2, 1, 1)]))
    folders.append(train("experiment=molecules", f"data.path={tmp_path / 'm.xyz'}"))
    history = {key for folder in folders for row in folder.metrics() for key in row}
    summary, config = set(folders[0].summary()), set(flatten(folders[0].config()))
    for panel in [panel for section in sections() for panel in section.panels]:
        match type(panel).__name__:
            case "LinePlot":
                assert {panel.x, *panel.y} <= history and panel.groupby.name in config
            case "BarPlot":
                assert set(panel.metrics) <= summary and panel.groupby.name in config
            case "ParallelCoordinatesPlot":
                assert {column.metric.name for column in panel.columns} <= config | summary
            case _:
                assert panel.with_respect_to in summary


def test_without_a_login_it_says_what_to_do(refusal):
    assert "wandb login" in refusal("dashboard")
