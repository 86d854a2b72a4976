import numpy as np
import optuna
import pytest

from nonlinlab.studies.pruning import MedianPruner


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_trials_are_pruned_as_by_optunas_median_pruner(tmp_path, direction):
    pruner = MedianPruner(tmp_path / "medians.json", "val/score", direction == "maximize", epochs=20)
    study, rng = (
        optuna.create_study(direction=direction, pruner=optuna.pruners.MedianPruner()),
        np.random.default_rng(0),
    )
    finished = []
    for _ in range(30):
        pruner.learn_from(finished)
        trial, history = study.ask(), []
        for epochs in range(1, 21):
            history.append({"val/score": rng.normal()})
            is_check = epochs in range(4, 20, 2)
            if is_check:
                trial.report(pruner.curve(history)[epochs], epochs)
            assert pruner(history) == (is_check and trial.should_prune())
            if pruner(history):
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, 0.0)
            finished.append(pruner.curve(history))
    assert 5 <= len(finished) < 25
