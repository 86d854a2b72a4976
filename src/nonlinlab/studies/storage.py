"""Where a search keeps its trials, and whether those that are there are this search's."""

import json
import sqlite3
from functools import cache, partial
from pathlib import Path

import optuna

from nonlinlab.config.identity import settings_of
from nonlinlab.errors import UserError
from nonlinlab.studies.same_data import current_fingerprint
from nonlinlab.studies.study import Plan
from nonlinlab.studies.sweep_plan import without_password

Place = Path | str
"""The SQLite file in a sweep's folder, or the URL of a shared storage."""

_WAIT = 60  # seconds: several sweeps may write to one SQLite file, so each may have to wait its turn


@cache
def open_storage(place: Place) -> optuna.storages.RDBStorage:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        if isinstance(place, Path):  # in a URL, a folder's ? or % would be syntax
            connect = partial(sqlite3.connect, place, timeout=_WAIT, check_same_thread=False)
            return optuna.storages.RDBStorage(f"sqlite:///{place.name}", engine_kwargs={"creator": connect})
        # A server drops a connection that idles while the trials train.
        options = {"connect_args": {"timeout": _WAIT}} if place.startswith("sqlite") else {"pool_pre_ping": True}
        return optuna.storages.RDBStorage(place, engine_kwargs=options)
    except Exception as error:  # a wrong URL, a missing driver, a refusing server: each has its own kind
        raise UserError(without_password(f"The storage {place} cannot be opened: {error}".splitlines()[0])) from None


def running_trial(place: Place, study: optuna.Study, number: int) -> optuna.Trial:
    storage = open_storage(place)
    study_id = storage.get_study_id_from_name(study.study_name)
    return optuna.Trial(study, storage.get_trial_id_from_study_id_trial_number(study_id, number))


def open_study(place: Place, plan: Plan, folder: Path) -> optuna.Study:
    study = optuna.create_study(
        study_name=plan["study"], storage=open_storage(place), direction=plan["direction"], load_if_exists=True
    )
    numbers = [int(path.name.removeprefix("trial")) for path in folder.glob("runs/trial*")]
    if max(numbers, default=-1) >= len(study.trials):
        raise UserError(without_password(f"{place} lacks the trials in {folder / 'runs'}, so the search cannot go on."))
    if isinstance(place, Path):
        return study

    config = plan["config"]
    identity = {
        "search": json.dumps([plan["objective"], plan["direction"], plan["space"]]),
        "settings": json.dumps(settings_of(config) | {"seed": config["seed"]}, sort_keys=True),
        "data": current_fingerprint(config),
    }
    # Trials that say nothing of their settings are this search's only if its folder has some of them.
    is_ours = bool(numbers) or not study.trials
    stored = study.user_attrs  # read after the trials, since another machine writes them before its first
    if differing := [key for key, value in identity.items() if stored.get(key, value if is_ours else None) != value]:
        raise UserError(
            f"The storage's study {plan['study']} is another search: it differs in its {' and '.join(differing)}. "
            "Give this one its own study=NAME."
        )
    for key in identity.keys() - stored.keys():
        study.set_user_attr(key, identity[key])
    return study
