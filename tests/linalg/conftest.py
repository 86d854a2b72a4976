import pytest
import torch

from nonlinlab.linalg import dispatch


@pytest.fixture(params=["kernels", "portable", pytest.param("cuda", marks=pytest.mark.cuda)], scope="module")
def device(request):
    """Every test runs on the Numba kernels, and on the torch path that GPUs take."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "portable":
            patch.setattr(dispatch, "LARGEST_ORDER", 0)
        yield torch.device("cuda" if request.param == "cuda" else "cpu")
