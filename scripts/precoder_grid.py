"""A trained precoder's rate as a share of WMMSE's, on fresh channels for each number of users and SNR.

python scripts/precoder_grid.py RUN
"""

import argparse

import pandas as pd
import torch

import nonlinlab
from nonlinlab.tasks.beamforming import sum_rate, wmmse

SIZES = [*((8, users) for users in range(2, 9)), (16, 12)]
DECIBELS = range(0, 26, 5)


@torch.no_grad()
def share(model: torch.nn.Module, antennas: int, users: int, snr_db: float, samples: int) -> float:
    h, noise = torch.randn(samples, antennas, users, dtype=torch.complex128), 10 ** (-snr_db / 10)
    ours, theirs = (sum_rate(h, w, noise).mean() for w in (model(h, noise_power=noise), wmmse(h, noise)))
    return float(100 * ours / theirs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("--samples", type=int, default=1000)
    arguments = parser.parse_args()
    model = nonlinlab.load(arguments.run)
    torch.manual_seed(0)
    shares = [[share(model, *size, snr_db, arguments.samples) for snr_db in DECIBELS] for size in SIZES]
    sizes = pd.MultiIndex.from_tuples(SIZES, names=["antennas", "users"])
    print(pd.DataFrame(shares, sizes, [f"{snr_db} dB" for snr_db in DECIBELS]).round(2).to_string())
