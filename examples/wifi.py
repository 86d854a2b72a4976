"""Make a `data=vectors` file from measured Wi-Fi channels: predict 25 subcarriers from 5 pilots.

python examples/wifi.py intel5300_1khz.npz wifi.npz
python train.py experiment=wifi data.path=wifi.npz
"""

import argparse
from pathlib import Path

import numpy as np

PILOTS = [0, 7, 15, 22, 29]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("capture", help="an npz file whose `csi` is [packets, 30 subcarriers, antennas…]")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    csi = np.load(arguments.capture)["csi"]
    # The antennas are the vector's components, and the subcarriers its channels.
    vectors = csi.reshape(*csi.shape[:2], -1).swapaxes(1, 2)
    with arguments.output.open("xb") as file:  # never over another file
        np.savez(file, x=vectors[..., PILOTS], y=np.delete(vectors, PILOTS, axis=2))
