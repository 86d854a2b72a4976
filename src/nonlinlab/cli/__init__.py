"""The commands: arguments in, messages and exit codes out. Each imports what it needs only when it runs."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from nonlinlab.errors import UserError

# Each command's job, and an example of its arguments.
_COMMANDS = {
    "train": (
        "train one model, or with -m a grid",
        "model=diag_gnn data=graphs data.path=DIR | resume=DIR | init_from=DIR",
    ),
    "inspect": ("say what would be read, and train nothing", "data=graphs data.path=DIR"),
    "evaluate": (
        "score a trained model, also on other data",
        "run=DIR [data.path=OTHER] [output=FILE.json] [device=cpu]",
    ),
    "predict": (
        "write predictions for unlabelled data",
        "run=DIR input=PATH output=FILE [overwrite=true] [device=cpu] | run=COMPARISON model=NAME …",
    ),
    "compare": ("compare models over seeds and folds", "models=[diag_gnn,gcn] seeds=5 folds=10 | resume=DIR"),
    "sweep": ("search hyperparameters with Optuna", "sweep=diag_gnn trials=50 [export=FILE.yaml] | resume=DIR"),
    "report": ("write an HTML page for a run, grid, comparison or sweep", "DIR [export=true] [metric=test/loss]"),
    "dashboard": ("create or update the W&B workspace", "[project=NAME] [entity=NAME]"),
}


def main(argv: Sequence[str] | None = None, conf_dir: Path | None = None) -> int:
    """Run a command and return its exit code. `conf_dir` stands in for the installed configs."""
    words = list(sys.argv[1:] if argv is None else argv)
    overview = argparse.ArgumentParser(
        prog="nonlinlab",
        description="Train and compare SVD graph layers and unitary-equivariant networks.",
        epilog="commands:\n" + "\n".join(f"  {name:<11}{job}" for name, (job, _) in _COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    overview.add_argument("command", choices=_COMMANDS, metavar="command", help="see below; each has a --help")
    command = overview.parse_args(words[:1]).command
    arguments = _parser(command, conf_dir).parse_intermixed_args(words[1:])
    try:
        return importlib.import_module(f"nonlinlab.cli.{command}").run(arguments)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        if error.errno is None:
            raise
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parser(command: str, conf_dir: Path | None) -> argparse.ArgumentParser:
    job, example = _COMMANDS[command]
    parser = argparse.ArgumentParser(
        prog=f"nonlinlab {command}", description=f"{job[0].upper()}{job[1:]}.", epilog=f"For example: {example}"
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.set_defaults(config_path=conf_dir, config_name="train", config_dir=None)
    if command in ("train", "inspect", "evaluate", "compare", "sweep"):
        parser.add_argument("-cd", "--config-dir", type=Path, help="a folder with your own model/, data/, … configs")
    if command == "train":
        parser.add_argument("-m", "--multirun", action="store_true", help="run every combination of key=a,b,c")
        parser.add_argument("-c", "--cfg", nargs="?", const="job", choices=["job"], help="print the config, and stop")
        parser.add_argument("-cp", "--config-path", type=Path, default=conf_dir, help="the primary config's folder")
        parser.add_argument("-cn", "--config-name", default="train", help="the primary config's name")
    return parser
