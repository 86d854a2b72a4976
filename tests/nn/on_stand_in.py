"""Every network on the stand-in device. test_second_device.py runs this file in a process of its own."""

import copy
import io
from functools import partial

import lightning.pytorch as lightning
import pytest
import stand_in
import torch
from helpers import random_graph
from stand_in import DEVICE
from torch_geometric import nn as pyg

from nonlinlab import nn
from nonlinlab.linalg import Segments, diagonalize, portable
from nonlinlab.nn.atomistic.neighbours import find_neighbours
from nonlinlab.nn.atomistic.surroundings import Surroundings, environment_channels


def graph_network(layer, **options):
    defaults = {"pooling": "root", "norm": "batch", "residual": True, "readout": "all", "head": "mlp"}
    return nn.GraphNetwork(3, 8, 2, 2, layer, **defaults | options)


def graphs(sizes=(5, 1, 14)):
    x, edges, _ = random_graph(sizes, 3)
    return x, edges, Segments(torch.tensor([0, *sizes]).cumsum(0), len(x)), torch.rand(edges.shape[1]).double()


def vectors():
    return (torch.randn(4, 6, 2, dtype=torch.complex128),)


def molecules():
    x, frames = 2 * torch.rand(5, 3, dtype=torch.float64), Segments(torch.tensor([0, 3, 5]), 5)
    cell, pbc = 4 * torch.eye(3, dtype=torch.float64).repeat(2, 1, 1), torch.tensor([[True] * 3, [False] * 3])
    return x, torch.tensor([8, 1, 1, 1, 1]), frames, cell, pbc, find_neighbours(x, frames, cell, pbc, 5.0)


def force_field(passes_messages):
    local = nn.EquivariantMLP(environment_channels(2), 4, 1, 2, field="real", invariant_output=True)
    network = nn.EquivariantGNN(2, 16, 2) if passes_messages else Surroundings(local, 2)
    return nn.ForceField(network, [1, 8], isolated=[1])


NETWORKS = {
    "diag_gnn": (partial(graph_network, nn.DiagonalizeConv), graphs),
    "diag_gnn on equal sizes": (partial(graph_network, nn.DiagonalizeConv), partial(graphs, (6, 6, 6))),
    "smooth": (partial(graph_network, nn.DiagonalizeConv, sign="smooth", normalisation="graph", rank=4), graphs),
    "spectral_gnn": (partial(graph_network, nn.SpectralConv, pooling="mean"), graphs),
    "gcn": (partial(graph_network, nn.GCNConv, pooling="max"), graphs),
    "gin": (partial(graph_network, nn.GINConv, norm="layer"), graphs),
    "linear": (partial(graph_network, nn.LinearConv, per_node=True), graphs),
    "equivariant_mlp": (partial(nn.EquivariantMLP, 2, 4, 1, 2, activation="learned"), vectors),
    "mlp": (partial(nn.MLP, 2, 4, 1, 2, dimension=6, augment=True), vectors),
    "equivariant_set": (partial(nn.EquivariantSet, 4, 2), vectors),
    "equivariant_gnn": (partial(force_field, True), molecules),
    "local force field": (partial(force_field, False), molecules),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def step(model, inputs):
    torch.manual_seed(1)
    output = model(*inputs)
    output = output["y"] + output["stress"].sum() if isinstance(output, dict) else output
    (output + 1).abs().square().sum().backward()
    return output, [parameter.grad for parameter in model.parameters()]


def uploaded(inputs):
    return [value.to(DEVICE) for value in inputs]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_equals_the_cpus_is_deterministic_and_waits_only_for_eigh(name):
    make, sample = NETWORKS[name]
    model, inputs = make().double(), sample()
    moved = copy.deepcopy(model).to(DEVICE), uploaded(inputs)
    with stand_in.counting() as counts:
        result = step(*moved)
    assert result[0].device == DEVICE
    torch.testing.assert_close(result, step(model, inputs), check_device=False, rtol=1e-6, atol=1e-6)
    assert counts.nondeterministic == {}
    assert counts.synchronisations.total() == counts.operations["_linalg_eigh"], counts.synchronisations
    assert counts.operations["linalg_qr"] == 0


def test_the_projector_waits_only_to_plan_and_its_calls_do_not_grow_with_the_graphs():
    model, calls = graph_network(nn.ProjectorConv).double(), []
    x, edges, _ = random_graph([9], 3)
    for copies in (1, 6):
        joined = torch.cat([edges + 9 * k for k in range(copies)], 1)
        inputs = x.repeat(copies, 1), joined, Segments.uniform(copies, 9, x.device)
        moved = copy.deepcopy(model).to(DEVICE), uploaded(inputs)
        with stand_in.counting() as counts:
            result = step(*moved)
        torch.testing.assert_close(result, step(copy.deepcopy(model), inputs), check_device=False, rtol=1e-6, atol=1e-6)
        assert counts.nondeterministic == {} and counts.synchronisations.total() == 3, counts.synchronisations
        calls.append(counts.operations.total())
    assert calls[1] <= calls[0]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_in_mixed_precision_is_finite(name):
    make, sample = NETWORKS[name]
    single = {torch.float64: torch.float32, torch.complex128: torch.complex64}
    inputs = [value.to(single.get(value.dtype, value.dtype)) if torch.is_tensor(value) else value for value in sample()]
    with torch.autocast(DEVICE.type, torch.bfloat16):
        _, gradients = step(make().to(DEVICE), uploaded(inputs))
    assert all(gradient is None or gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize(
    "make", [partial(graph_network, pyg.GATv2Conv, heads=2), lambda: nn.AnyGraphNetwork(pyg.GIN(3, 4, 2, 2), False)]
)
def test_with_pyg_only_its_own_code_waits_or_sums_atomically(make):
    model, inputs = make().double(), graphs()[:3]
    moved = copy.deepcopy(model).to(DEVICE), uploaded(inputs)
    with stand_in.counting() as counts:
        result = step(*moved)
    torch.testing.assert_close(result, step(model, inputs), check_device=False)
    assert counts.nondeterministic
    assert not [place for place in counts.synchronisations + counts.nondeterministic if place.startswith("nonlinlab")]


def test_segments_of_equal_sizes_keep_their_short_cut_on_the_device():
    x = torch.randn(6, 8, device=DEVICE)
    for ptr, cuts_tiles in (([0, 3, 6], False), ([0, 2, 6], True)):
        with stand_in.counting() as counts:
            diagonalize(x, Segments(torch.tensor(ptr), 6).to(DEVICE))
        assert bool(counts.operations["searchsorted"]) == cuts_tiles


def test_an_old_torch_solves_mid_sized_eigenproblems_on_the_host(monkeypatch):
    monkeypatch.setattr(portable, "ORDERS_FOR_THE_HOST", range(33, 129))
    for order, on_device in ((32, 1), (33, 0)):
        x = torch.randn(2, 40, order, dtype=torch.float64)
        with stand_in.counting() as counts:
            y = diagonalize(x.to(DEVICE))
        assert counts.operations["_linalg_eigh"] == on_device
        torch.testing.assert_close(y, diagonalize(x), check_device=False)


def test_a_registered_operator_takes_its_torch_backend():
    x = torch.randn(2, 5, 3, dtype=torch.float64)
    with stand_in.counting() as counts:
        y = torch.vmap(diagonalize)(x.to(DEVICE))
    assert counts.operations["_linalg_eigh"] == 1
    torch.testing.assert_close(y, diagonalize(x), check_device=False)


def test_control_an_input_left_on_the_cpu_is_refused():
    model, (x, edges, *rest) = graph_network(nn.GCNConv).double().to(DEVICE), graphs()
    with pytest.raises(RuntimeError, match=r"same device.*nonlinlab/linalg/\w+\.py"):
        model(x.to(DEVICE), edges, *uploaded(rest[:1]))
    with pytest.raises(RuntimeError, match="same device"):
        x[edges[0].to(DEVICE)]


def test_control_waiting_uploading_and_atomic_sums_are_counted_by_line():
    x, index = torch.rand(4, device=DEVICE, requires_grad=True), torch.tensor([0, 0, 1])
    with stand_in.counting() as counts:
        index = index.to(DEVICE, non_blocking=True)
        x.index_select(0, index).square().sum().backward()
        x.sum().item()
        x[x > 0]
        x.tolist()
        torch.tensor([1.0, 2.0], device=DEVICE)
    assert list(counts.synchronisations.values()) == [1, 1, 1, 1]
    assert list(counts.uploaded_bytes.values()) == [24, 8] and counts.uploads.total() == 2
    (place,) = counts.nondeterministic
    assert place.startswith("on_stand_in.py:") and "IndexSelectBackward" in place


class Learner(lightning.LightningModule):
    def __init__(self, fused):
        super().__init__()
        self.model, self.fused = graph_network(nn.SpectralConv, norm="layer").double(), fused

    def training_step(self, batch):
        return self.model(*batch).square().mean()

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch), batch_size=3)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), fused=self.fused)


@pytest.mark.filterwarnings(
    "ignore::lightning.fabric.utilities.warnings.PossibleUserWarning", "ignore:.*LeafSpec", "ignore:GPU available"
)
@pytest.mark.parametrize("fused", [False, True])
def test_lightning_trains_saves_and_resumes_on_it_as_on_the_cpu(fused, tmp_path):
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    quiet["gradient_clip_val"] = 1.0
    loader = torch.utils.data.DataLoader([graphs(), graphs()], batch_size=None, collate_fn=tuple, pin_memory=True)
    learner = Learner(fused)
    expected = copy.deepcopy(learner)
    lightning.Trainer(accelerator="cpu", max_epochs=2, **quiet).fit(expected, loader, loader)
    first = lightning.Trainer(**stand_in.trainer_options(), max_epochs=1, **quiet)
    first.fit(learner, loader, loader)
    first.save_checkpoint(tmp_path / "last.ckpt")
    second = lightning.Trainer(**stand_in.trainer_options(), max_epochs=2, **quiet)
    with stand_in.counting() as counts:
        second.fit(learner, loader, loader, ckpt_path=tmp_path / "last.ckpt")
    assert counts.operations["linalg_cholesky_ex"]
    torch.testing.assert_close(learner.state_dict(), expected.state_dict())


def test_a_model_on_it_can_be_copied_saved_and_moved_back():
    model, file = graph_network(nn.GCNConv), io.BytesIO()
    expected = copy.deepcopy(model.state_dict())
    twin = copy.deepcopy(model.to(DEVICE))
    torch.nn.init.zeros_(model.head[0].weight)
    torch.save(twin.state_dict(), file)
    torch.testing.assert_close(torch.load(io.BytesIO(file.getvalue()), weights_only=True), expected)
    model.load_state_dict(expected)
    torch.testing.assert_close(model.to("cpu").state_dict(), expected)
