"""Real spherical harmonics. A rotation of space acts on those of each degree as an orthogonal map."""

import torch
from torch import Tensor, nn

HIGHEST_DEGREE = 3
# Each is √factor times a polynomial. Those of one degree make a unit vector.
_POLYNOMIALS: list[tuple[float, dict[str, float]]] = [
    (1, {"": 1}),
    (1, {"x": 1}), (1, {"y": 1}), (1, {"z": 1}),
    (3, {"xy": 1}), (3, {"yz": 1}), (3, {"xz": 1}),
    (3 / 4, {"xx": 1, "yy": -1}), (1 / 4, {"zz": 2, "xx": -1, "yy": -1}),
    (15, {"xyz": 1}), (15 / 4, {"xxz": 1, "yyz": -1}), (1 / 4, {"zzz": 2, "xxz": -3, "yyz": -3}),
    (3 / 8, {"xzz": 4, "xxx": -1, "xyy": -1}), (3 / 8, {"yzz": 4, "xxy": -1, "yyy": -1}),
    (5 / 8, {"xxx": 1, "xyy": -3}), (5 / 8, {"xxy": 3, "yyy": -1}),
]  # fmt: skip


class Harmonics(nn.Module):
    """Unit vectors [pairs, 3] to [(degree + 1)², pairs], in the precision of the input."""

    choices: Tensor
    coefficients: Tensor

    def __init__(self, degree: int) -> None:
        super().__init__()
        if type(degree) is not int or not 1 <= degree <= HIGHEST_DEGREE:
            raise ValueError(f"degree must be a whole number from 1 to {HIGHEST_DEGREE}, not {degree!r}")
        self.sizes = tuple(range(1, 2 * degree + 2, 2))
        polynomials = _POLYNOMIALS[: sum(self.sizes)]
        monomials = sorted({monomial for _, terms in polynomials for monomial in terms})
        places = torch.tensor([["1xyz".index(letter) for letter in m.ljust(degree, "1")] for m in monomials])
        table = [[factor**0.5 * terms.get(m, 0) for m in monomials] for factor, terms in polynomials]
        self.register_buffer("choices", torch.eye(4)[places.T], persistent=False)
        self.register_buffer("coefficients", torch.tensor(table, dtype=torch.float64), persistent=False)

    def forward(self, direction: Tensor) -> Tensor:
        with torch.autocast(direction.device.type, enabled=False):
            letters = nn.functional.pad(direction.T, (0, 0, 1, 0), value=1.0)
            monomials, *factors = (choice @ letters for choice in self.choices.to(letters.dtype))
            for factor in factors:
                monomials = monomials * factor
            return self.coefficients.to(letters.dtype) @ monomials
