"""From `nonlinlab sweep`'s arguments to a checked search."""

import re

from nonlinlab.config import Composer, Config, validate
from nonlinlab.config.composition import keys_of
from nonlinlab.config.ignored import refuse_ignored, variations
from nonlinlab.config.validation import require_whole_number
from nonlinlab.errors import UserError
from nonlinlab.runs import higher_is_better
from nonlinlab.studies.space import checked_space
from nonlinlab.studies.study import Plan, require_not_given, with_defaults

DEFAULTS: Config = {
    "space": {},
    "objective": "val/loss",
    "direction": None,  # minimize or maximize; by default the objective's own
    "trials": 50,
    "prune": True,
    "confirm_seeds": 3,
    "study": None,  # its name in a shared storage
}


def plan_sweep(composer: Composer, overrides: list[str], given: Config) -> Plan:
    composed = composer.compose(overrides)
    if "sweep" not in composed:
        raise UserError("Name a search space, such as sweep=diag_gnn.")
    settings = with_defaults(DEFAULTS, composed["sweep"] | given, "sweep")
    objective = str(settings["objective"])
    if not objective.startswith(("val/", "stability/")):
        raise UserError(
            f"objective must be a val/ or stability/ metric, not {objective}: the test split never guides a search."
        )
    for key in ("trials", "confirm_seeds"):
        require_whole_number(key, settings[key], 1)
    config = validate(composed | ({"monitor": objective} if objective.startswith("val/") else {})).plain()
    direction = settings["direction"]
    if direction is None:
        direction = "maximize" if higher_is_better(objective, config["task"]["directions"]) else "minimize"
    elif direction not in ("minimize", "maximize"):
        raise UserError(f"direction must be minimize or maximize, not {direction}.")
    given_keys = keys_of(overrides)
    require_not_given(overrides, "sweep", "test")
    if "monitor" in given_keys and config["monitor"] != composed["monitor"]:
        raise UserError(f"A sweep monitors its objective, {objective}. Set objective={composed['monitor']} instead.")
    space = checked_space(settings["space"], config, given_keys)
    ends = {key: values.get("choices") or [values["low"], values["high"]] for key, values in space.items()}
    refuse_ignored(config, given_keys, variations(config, ends))
    return settings | {
        "fixed": sorted(given_keys),
        "kind": "sweep",
        "config": config,
        "space": space,
        "direction": direction,
        "study": str(settings["study"] or f"{config['choices']['sweep']}-{config['dataset']}"),
    }


def without_password(text: str) -> str:
    return re.sub(r"(://[^:/@\s]*:)\S*@", r"\1***@", text)
