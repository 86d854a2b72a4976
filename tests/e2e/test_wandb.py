import pytest
from helpers import FEW, finish, start
from plugins import sabotage
from wandb_mock import read_offline, wandb_server

from nonlinlab.runs import RunFolder

SHORT = ["train", "model=gcn", "trainer.max_epochs=3", *FEW]


@pytest.fixture
def home(tmp_path):
    """An environment with no W&B login or settings."""
    names = ("HOME", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR", "WANDB_CACHE_DIR")
    return dict.fromkeys(names, str(tmp_path)) | {
        "NETRC": str(tmp_path / "netrc"),
        "WANDB_API_KEY": None,
        "WANDB_MODE": None,
    }


def test_without_a_login_the_run_is_offline_and_holds_the_folders_values(tmp_path, home):
    folder = RunFolder(tmp_path / "run")
    logging = ["callbacks=lr_monitor", "+callbacks.mine._target_=plugins.Logging"]
    output = finish(start(*SHORT, "logger.log_model=true", *logging, f"output_dir={folder.path}", **home))
    assert output.count("wandb sync") == 1 and str(folder.path) in output.splitlines()[-1]
    (offline,) = folder.path.glob("wandb/offline-run-*")
    history = read_offline(offline, "history", "--keys=*")["rows"]
    for row, logged in zip(folder.metrics(), history, strict=True):
        assert {key: logged[key] for key in row} == row
    assert {"mine/even", "lr-AdamW"} <= history[0].keys()
    described = read_offline(offline, "inspect", "--summary", "--json")
    assert described["summary"]["test/accuracy"] == folder.summary()["test/accuracy"]
    assert described["config"]["model"]["hidden_channels"] == 32
    assert b"best.ckpt" in next(offline.glob("*.wandb")).read_bytes()


def test_with_a_login_the_run_is_online_with_its_true_exit_code(tmp_path, home):
    folder = RunFolder(tmp_path / "run")
    with wandb_server() as server:
        finish(
            start(
                *SHORT,
                sabotage("nan"),
                "logger.tags=baseline",
                f"output_dir={folder.path}",
                **home | server.environment,
            ),
            3,
        )
    assert list(server.runs) == [folder.summary()["run_id"]] and server.exit_codes == [3]
    assert server.runs[folder.summary()["run_id"]]["tags"] == ["baseline"]
    assert server.history[0]["val/loss"] == folder.metrics()[0]["val/loss"]


def test_a_callback_may_use_wandbs_run_itself_and_a_sweep_agent_gets_the_runs_own_values(tmp_path, home):
    folder, agent = RunFolder(tmp_path / "run"), {"WANDB_SWEEP_ID": "sweep", "WANDB_RUN_ID": "chosen"}
    finish(
        start(*SHORT, "+callbacks.mine._target_=plugins.LoggingToWandb", f"output_dir={folder.path}", **home | agent)
    )
    (offline,) = folder.path.glob("wandb/offline-run-*-chosen")
    history = read_offline(offline, "history", "--keys=*")["rows"]
    assert [row["val/loss"] for row in history if "val/loss" in row] == [row["val/loss"] for row in folder.metrics()]
    assert sum("direct" in row for row in history) == 3 and list(offline.glob("files/media/table/*"))
    summary = read_offline(offline, "inspect", "--summary", "--json")["summary"]
    assert summary["run/stability/grad_norm_max"] == folder.summary()["stability/grad_norm_max"]


def test_a_resumed_run_sends_the_server_each_epoch_once(tmp_path, home):
    with wandb_server() as server:
        finish(start(*SHORT, f"output_dir={tmp_path / 'run'}", **home | server.environment))
        finish(start("train", f"resume={tmp_path / 'run'}", "trainer.max_epochs=5", **home | server.environment))
    assert [row["epoch"] for row in server.history] == [0, 1, 2, 3, 4] and len(server.runs) == 1


def test_a_server_that_never_answers_does_not_hang_the_run(tmp_path, home):
    with wandb_server(silent=True) as server:
        output = finish(
            start(*SHORT, "logger.timeout=1", f"output_dir={tmp_path / 'run'}", **home | server.environment)
        )
    assert "W&B is offline" in output


def test_a_stalled_upload_is_announced_with_the_command_that_finishes_it(tmp_path, home):
    with wandb_server(stalled=True) as server:
        output = finish(
            start(*SHORT, "logger.timeout=2", f"output_dir={tmp_path / 'run'}", **home | server.environment)
        )
    (record,) = tmp_path.glob("run/wandb/run-*")
    assert server.history == [] and f"incomplete. To finish it: wandb sync {record}" in output


def test_the_dashboard_is_created_once_and_then_updated(home):
    with wandb_server() as server:
        for _ in range(2):
            assert "/team/mine?nw=nonlinlab" in finish(
                start("dashboard", "project=mine", "entity=team", **home | server.environment)
            )
    assert [view.get("id") for view in server.views] == [None, "view1"]
    assert all("stability/symmetry_error" in view["spec"] for view in server.views)
