"""`nonlinlab dashboard`."""

import os
from argparse import Namespace

from nonlinlab.cli.arguments import Words
from nonlinlab.errors import UserError
from nonlinlab.training.wandb_run import import_wandb, is_logged_in


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    project = words.text("project") or os.environ.get("WANDB_PROJECT", "nonlinlab")
    entity = words.text("entity") or os.environ.get("WANDB_ENTITY")
    words.require_none_left()
    if not is_logged_in():
        raise UserError(
            "The dashboard lives on W&B's server. Run `wandb login` and unset WANDB_MODE, "
            "or use `nonlinlab report DIR`, which needs no account."
        )
    wandb = import_wandb()
    from nonlinlab.reports.workspace import upload

    try:
        url = upload(entity or wandb.Api().default_entity, project)
    except wandb.Error as error:
        raise UserError(f"W&B refused the workspace: {error}") from None
    print(f"Workspace: {url}")
    return 0
