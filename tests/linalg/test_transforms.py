"""The operators under torch.compile, torch.vmap and torch.func, against plain eager calls."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode

from nonlinlab.linalg import Segments, SparseMatrix, diagonalize, dispatch, spectral_map

OPERATORS = {
    "diagonalize": diagonalize,
    "smooth": lambda x, batch: diagonalize(x, batch, sign="smooth", rank=3, damping=0.1),
    "spectral_map": lambda x, batch: spectral_map(x, batch, shift=x[0, 0].exp(), gain=2.0, slope=0.5),
}
BATCHES = {
    "none": lambda: None,
    "unsorted vector": lambda: torch.tensor([3, 0, 0, 3, 1, 0, 0, 0, 3]),
    "segments": lambda: Segments(torch.tensor([0, 6, 6, 9]), 9),
    "equal segments": lambda: Segments(torch.tensor([0, 3, 6, 9]), 9),
}


def membership(name, device):
    batch = BATCHES[name]()
    return None if batch is None else batch.to(device)


def features(*shape, device="cpu"):
    return torch.randn(*shape, 9, 4, dtype=torch.float64, device=device, requires_grad=True)


def product(x, edges, weights):
    return SparseMatrix(*edges, weights, len(x)).multiply(x)


def all_operators(x, batch, edges, weights):
    x = product(x, edges, weights) + x
    return torch.stack([operator(x, batch) for operator in OPERATORS.values()])


def random_edges(*shape, device="cpu"):
    return torch.randint(9, (*shape, 2, 20), device=device), torch.rand(*shape, 20, dtype=torch.float64, device=device)


def assert_same_value_and_gradient(actual, expected, x):
    torch.testing.assert_close(actual, expected)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, direction) for y in (actual, expected)))


@pytest.mark.parametrize("batch", BATCHES)
def test_the_operators_compile_into_one_graph(device, batch):
    torch.compiler.reset()
    x, rest = features(device=device), (membership(batch, device), *random_edges(device=device))
    compiled = torch.compile(all_operators, fullgraph=True, backend="aot_eager")
    assert_same_value_and_gradient(compiled(x, *rest), all_operators(x, *rest), x)


@pytest.mark.parametrize("batch", BATCHES)
def test_vmap_equals_a_loop(device, batch):
    xs, rest = features(3, device=device), (membership(batch, device), *random_edges(device=device))
    mapped = torch.vmap(lambda x: all_operators(x, *rest), in_dims=2)(xs.movedim(0, 2))
    assert_same_value_and_gradient(mapped, torch.stack([all_operators(x, *rest) for x in xs]), xs)


@pytest.mark.parametrize("batch", BATCHES)
def test_vmap_of_grad_gives_each_samples_gradient_on_its_own_edges(device, batch):
    def loss(x, edges, weights):
        return all_operators(x, membership(batch, device), edges, weights).sin().sum()

    xs, edges = features(3, device=device), random_edges(3, device=device)
    (expected,) = torch.autograd.grad(sum(map(loss, xs, *edges)), xs)
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss))(xs, *edges), expected)


def test_jacrev_equals_autograds_jacobian(device):
    rest = membership("segments", device), *random_edges(device=device)
    x, function = features(device=device), lambda x: all_operators(x, *rest)[:, 0]
    torch.testing.assert_close(torch.func.jacrev(function)(x), torch.autograd.functional.jacobian(function, x))


def test_vmap_with_one_shift_for_all_samples(device):
    xs, shift = features(3, device=device), torch.tensor(0.3, dtype=torch.float64, device=device, requires_grad=True)
    mapped = torch.vmap(lambda x: spectral_map(x, shift=shift))(xs)
    assert_same_value_and_gradient(mapped, spectral_map(xs, shift=shift), (xs, shift))


def test_vmap_refuses_to_lose_the_gradient_of_mapped_weights():
    edges, weights = random_edges(3)
    with pytest.raises(RuntimeError, match="learned edge weights"):
        torch.vmap(product)(features(3), edges, weights.requires_grad_())


class Calls(TorchDispatchMode):
    """The first call of each of nonlinlab's operators."""

    def __init__(self):
        super().__init__()
        self.inputs = {}

    def __torch_dispatch__(self, operator, types, inputs=(), options=None):
        if operator.namespace == "nonlinlab":
            self.inputs.setdefault(operator, inputs)
        return operator(*inputs, **options or {})


@pytest.mark.parametrize("batch", ["segments", "equal segments"])
def test_every_registered_operator_passes_opcheck(device, batch):
    x, rest = features(device=device), (membership(batch, device), *random_edges(device=device))
    with Calls() as calls:
        all_operators(x, *rest).square().sum().backward()
    assert len(calls.inputs) == 8
    for operator, inputs in calls.inputs.items():
        # A saved result is a constant to the operator that it is given to.
        first_order = "backward" not in operator.name()
        inputs = [
            value.detach().requires_grad_(value.requires_grad and first_order) if torch.is_tensor(value) else value
            for value in inputs
        ]
        torch.library.opcheck(operator, inputs)


def test_a_recorded_graph_holds_the_operator_and_not_its_result():
    recorded, x = make_fx(lambda x: diagonalize(x))(features().detach()), features().detach()
    assert torch.equal(recorded(x), diagonalize(x))


@pytest.mark.parametrize("name", OPERATORS)
def test_a_second_derivative_is_refused_and_not_wrong(name, monkeypatch):
    def loss(x):
        return OPERATORS[name](x, None).sin().sum()

    monkeypatch.setattr(dispatch, "LARGEST_ORDER", 160)
    x = features()
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(loss(x), x, create_graph=True)[0].sum().backward()
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.func.grad(lambda x: torch.func.grad(loss)(x).sum())(x)
