"""`nonlinlab predict`."""

from argparse import Namespace

from nonlinlab.cli.arguments import Words


def run(arguments: Namespace) -> int:
    words = Words(arguments.overrides)
    run_dir, source, destination = (words.required_path(key) for key in ("run", "input", "output"))
    trust = words.flag("trust")
    words.require_none_left()
    from nonlinlab.training.checkpoints import load_trained
    from nonlinlab.training.inference import predict

    count = predict(load_trained(run_dir, trust), source, destination)
    print(f"Wrote {count:,} predictions to {destination}")
    return 0
