"""An epoch through `train.py`, with validation, metrics and offline W&B, against the usual stack."""

import json
import os
import tempfile
from pathlib import Path

import torch
from measuring import header, python, row

TRAIN = Path(__file__).parents[2] / "train.py"
os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")


def logged_epoch_seconds(folder: Path) -> float:
    """By W&B's clock, which also counts the time between one epoch's end and the next one's start."""
    (offline,) = folder.glob("wandb/offline-run-*")
    rows = json.loads(python("-m", "wandb", "leet", "history", "--keys=epoch", "--limit=1000", offline)[2])["rows"]
    return (rows[-1]["_timestamp"] - rows[0]["_timestamp"]) / (len(rows) - 1)


def check_same_network() -> None:
    """With our weights, the usual stack's GCN gives our output."""
    import usual_stack
    from torch_geometric.data import Batch, Data

    from nonlinlab.nn import GCNConv, GraphNetwork

    ours = GraphNetwork(5, 32, 2, 3, GCNConv, pooling="root", residual=True, norm="batch", readout="all", head="mlp")
    theirs = usual_stack.Module(usual_stack.GCNLayer, 5)
    theirs.head = ours.head
    for mine, other in zip(ours.layers, theirs.layers, strict=True):
        other.lin.weight = mine.linear.weight
    data = Batch.from_data_list([Data(torch.randn(3, 5), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])) for _ in range(4)])
    torch.testing.assert_close(ours(data.x, data.edge_index, data.batch), theirs(data), rtol=1e-4, atol=1e-4)


def run(data: Path, device: torch.device) -> None:
    check_same_network()
    header("Epoch", "Ours, ms", "Usual stack, ms", "Ratio", "Our MB", "Its MB")
    for name, epochs in (("NCI1", 11), ("MUTAG", 101)):
        for model in ("diag_gnn", "gcn"):
            with tempfile.TemporaryDirectory() as root:
                source, ours, theirs = data / "tu" / name, Path(root, "ours"), Path(root, "theirs")
                words = [f"model={model}", "data=graphs", f"data.path={source}", f"trainer.max_epochs={epochs}"]
                words += ["optimizer=adamw", "scheduler=constant"]  # as the usual stack has them
                our_memory = python(TRAIN, "trainer=cpu", *words, f"output_dir={ours}")[1]
                their_memory = python("usual_stack.py", model, source, epochs, 1, theirs)[1]
                mine = 1e3 * logged_epoch_seconds(ours)
                usual = 1e3 * json.loads((theirs / "result.json").read_text())["epoch_seconds"]
            row(f"`{model}`, {name}", mine, usual, f"**{usual / mine:.1f}×**", our_memory, their_memory)

    header("The default run", "Whole command, s", "An epoch, ms")
    for label, every in (("with probes", 10), ("without", "null")):
        with tempfile.TemporaryDirectory() as root:
            seconds = python(TRAIN, "trainer=cpu", f"stability.every={every}", f"output_dir={root}")[0]
            row(label, seconds, 1e3 * logged_epoch_seconds(Path(root)))
