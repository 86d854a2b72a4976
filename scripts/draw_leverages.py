"""Draw a molecule with the leverages that a trained projector_gnn gives its bonds and atoms.

    python scripts/draw_leverages.py RUN SMILES FILE.png

RUN was trained on data=smiles. A panel is a layer's projector; each row has the first and last of either sign.
"""

import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import torch
from matplotlib.collections import LineCollection
from rdkit import Chem
from rdkit.Chem import rdDepictor

import nonlinlab
from nonlinlab.data import read_smiles
from nonlinlab.nn.diagnostics import Leverages, listening

OF_BONDS = {"cmap": "viridis_r", "clim": (0.5, 1), "linewidths": 5}
OF_ATOMS = {"cmap": "Greys", "clim": (0, 1), "edgecolors": "0.3", "zorder": 2}


def leverages_of(run: str, smiles: str) -> list[Leverages]:
    """One for each layer."""
    model = nonlinlab.load(run).requires_grad_(False)
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "molecule.csv")).write_text(f"smiles\n{smiles}\n")
        molecule = read_smiles(str(file))
    x, bonds = (torch.from_numpy(molecule.features(model.spec, name)) for name in ("x", "edge_attr"))
    with listening(model) as reports:
        model(x, torch.from_numpy(molecule.edges), edge_attr=bonds)
    return reports


def draw(molecule: Chem.Mol, layers: list[Leverages]) -> plt.Figure:
    rdDepictor.Compute2DCoords(molecule)
    places, count = molecule.GetConformer().GetPositions()[:, :2], layers[0].of_nodes.shape[1]
    shown = 0, count // 2 - 1, count // 2, count - 1
    figure, rows = plt.subplots(len(layers), 4, figsize=(12, 1.5 * len(layers)), layout="constrained", squeeze=False)
    for depth, (layer, row) in enumerate(zip(layers, rows, strict=True)):
        for channel, panel in zip(shown, row, strict=True):
            bonds = LineCollection(places[layer.ends.T], array=layer.of_links[:, channel], **OF_BONDS)
            panel.add_collection(bonds)
            atoms = panel.scatter(*places.T, 100, layer.of_nodes[:, channel], **OF_ATOMS)
            for atom, place in zip(molecule.GetAtoms(), places, strict=True):
                ink = "white" if layer.of_nodes[atom.GetIdx(), channel] > 0.5 else "black"
                panel.text(*place, atom.GetSymbol(), color=ink, fontsize=7, ha="center", va="center_baseline")
            kind = "differences" if channel < count // 2 else "sums"
            panel.set_title(f"Layer {depth + 1}, projector {channel + 1}: {kind}", fontsize=9)
            panel.set(aspect="equal", xmargin=0.08, ymargin=0.12)
            panel.set_axis_off()
    figure.colorbar(atoms, ax=rows, label="Leverage of an atom", shrink=0.7, pad=0.01, aspect=30)
    figure.colorbar(bonds, ax=rows, label="Leverage of a bond", shrink=0.7, pad=0.02, aspect=30, extend="min")
    return figure


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    run, smiles, output = sys.argv[1:]
    draw(Chem.MolFromSmiles(smiles), leverages_of(run, smiles)).savefig(output, dpi=110)
