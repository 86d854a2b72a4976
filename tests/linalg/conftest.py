import pytest
from helpers import ON_A_GPU, device_of

from nonlinlab.linalg import dispatch


@pytest.fixture(params=["kernels", "portable", *ON_A_GPU], scope="module")
def device(request):
    """Every test runs on the Numba kernels, and on the torch path, and on a GPU with and without Triton."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "portable":
            patch.setattr(dispatch, "LARGEST_ORDER", 0)
        yield device_of(request.param, patch)
