import numpy as np
import pytest

from nonlinlab.data import read_vectors
from nonlinlab.errors import UserError

X = np.ones((10, 4, 2), np.complex64)
WITH_NAN = X.copy()
WITH_NAN[7, 1, 0] = np.nan


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"inputs": X}, "no array named x. It has: inputs"),
        ({"x": X[0]}, r"x must be \[samples, n, channels\], not \[4, 2\]"),
        ({"x": WITH_NAN}, r"x\[7, 1, 0\] is NaN"),
        ({"x": X, "y": X[:, :3]}, r"y must be \[10, 4, outputs\]"),
        ({"x": X, "y": X[:9]}, r"y must be \[10, 4, outputs"),
        ({"x": X, "y": X[:, 0, 0]}, "complex scalars"),
        ({"x": X, "y": np.array([{}] * 10)}, "y cannot be read as a plain array"),
        ({"x": X, "split": ["train"] * 9 + ["tset"]}, "row 10: split is 'tset'"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "v.npz", **arrays)
    with pytest.raises(UserError, match=message):
        read_vectors(tmp_path / "v.npz")


def test_a_complex_target_makes_real_input_complex_and_scaling_keeps_the_symmetry(tmp_path):
    np.savez(tmp_path / "v.npz", x=np.ones((10, 4, 2)) * [1, 3], y=1j * X)
    data = read_vectors(tmp_path / "v.npz")
    spec = data.describe(np.arange(5))
    assert spec.is_complex and spec.input_scale == [2, 6] and spec.input_shift == [0]
    assert (data.encode(spec)(np.arange(2)).y == 1j).all()
