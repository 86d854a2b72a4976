import pytest
import torch
from helpers import DEVICES

from nonlinlab.linalg import SparseMatrix


@pytest.mark.parametrize("where", DEVICES)
@pytest.mark.parametrize("learned_weights", [False, True])
@pytest.mark.parametrize("width", [1, 8, 19])
def test_product_and_gradients_equal_the_dense_ones(where, learned_weights, width):
    rows, columns = torch.randint(9, (2, 40), device=where)
    values = torch.randn(40, dtype=torch.float64, device=where, requires_grad=learned_weights)
    x = torch.randn(10, width, dtype=torch.float64, device=where, requires_grad=True)
    dense = values.new_zeros(10, 10).index_put((rows, columns), values, accumulate=True)
    products = SparseMatrix(rows, columns, values, 10) @ x, dense @ x
    torch.testing.assert_close(*products)
    inputs = [x, values] if learned_weights else [x]
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in products))


@pytest.mark.parametrize("node", [-1, 3])
def test_an_unknown_node_is_refused(node):
    with pytest.raises(IndexError, match="outside 0 to 2"):
        SparseMatrix(torch.tensor([0]), torch.tensor([node]), torch.ones(1), 3) @ torch.ones(3, 2)
