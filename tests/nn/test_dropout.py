import numpy as np
import pytest
import torch
from scipy import stats

from nonlinlab.nn.graph.dropout import Dropout


@pytest.mark.parametrize("chance", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_entries_are_dropped_independently_and_the_rest_keep_the_mean(chance, dtype):
    torch.manual_seed(0)
    x = torch.rand(3000, 67, dtype=dtype) + 1
    first, second = (Dropout(chance)(x) for _ in range(2))
    kept = first != 0
    torch.testing.assert_close(first[kept], x[kept] / (1 - chance))
    assert stats.binomtest(int((~kept).sum()), x.numel(), chance).pvalue > 1e-3
    for other in (second != 0, kept.roll(1, 0), kept.roll(1, 1)):
        assert stats.pearsonr(*(np.float64(mask).ravel() for mask in (kept.numpy(), other.numpy()))).pvalue > 1e-3


def test_the_mask_follows_from_the_seed_whatever_the_layout_or_threads():
    def dropped(x, threads):
        before = torch.get_num_threads()
        torch.manual_seed(1)
        torch.set_num_threads(threads)
        try:
            return Dropout(0.5)(x)
        finally:
            torch.set_num_threads(before)

    x = torch.randn(300, 400)
    assert torch.equal(dropped(x, 1), dropped(x.T.contiguous().T, 2))


def test_derivatives_use_the_same_mask():
    def dropped(x):
        torch.manual_seed(2)
        return Dropout(0.4)(x).square()

    x = torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(dropped, x) and torch.autograd.gradgradcheck(dropped, x)


def test_nothing_is_dropped_in_evaluation_and_no_nan_is_hidden():
    x = torch.randn(4, 4)
    assert torch.equal(Dropout(0.5).eval()(x), x)
    assert Dropout(0.5)(x * torch.nan).isnan().all()
