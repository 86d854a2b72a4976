from itertools import permutations

import numpy as np
import pytest
from sklearn.neighbors import kneighbors_graph

from nonlinlab import data


def test_synthetic_graphs_follow_section_xiii():
    graphs = data.synthetic_graphs()
    a = np.zeros((1200, 10, 10))
    a[graphs.edges[0] // 10, graphs.edges[0] % 10, graphs.edges[1] % 10] = 1
    labels = graphs.labels.encode("classes", ["0", "1"])
    assert [len(part) for part in graphs.split] == [100, 100, 1000]
    assert (a == a.swapaxes(1, 2)).all() and (a.diagonal(axis1=1, axis2=2) == labels[:, None]).all()
    assert (graphs.numeric == a.sum(2).reshape(-1, 1)).all() and graphs.numeric.shape[1] == 10
    assert abs(a[:, *np.triu_indices(10, 1)].mean() - 0.5) < 0.01


def test_resizing_one_split_leaves_the_others_but_a_fold_is_a_fresh_draw():
    small, large, other = data.projection(num_train=5), data.projection(), data.projection(fold=1)
    assert (small.x[small.split.test] == large.x[large.split.test]).all() and (other.x != large.x).all()


def test_projection_agrees_with_least_squares():
    vectors = data.projection(n=16)
    u, v = vectors.x[0, :, :1], vectors.x[0, :, 1:]
    np.testing.assert_allclose(vectors.y[0], v - u @ np.linalg.lstsq(u, v)[0])
    assert abs(16 * vectors.x.var() - 1) < 0.02


def test_lennard_jones_forces_equal_ases():
    from ase import Atoms
    from ase.calculators.lj import LennardJones

    clusters = data.lennard_jones(20, 1, 1)
    atoms = Atoms("Ar4", np.r_[np.zeros((1, 3)), -clusters.x[0].T[:3]], calculator=LennardJones(rc=100))
    np.testing.assert_allclose(clusters.y[0].T, atoms.get_forces(), atol=1e-9)
    assert np.linalg.norm(clusters.x, axis=1).min() >= 1


def matrices(graphs):
    size = graphs.sizes[0]
    a = np.zeros((len(graphs), size, size), int)
    a[graphs.edges[1] // size, graphs.edges[1] % size, graphs.edges[0] % size] = 1
    return a


def test_circular_skip_links_are_renumbered_circulants():
    graphs = data.circular_skip_links(10, 10, 10)
    a, skips = matrices(graphs), graphs.labels.encode("scalars")[:, :1]
    angles = 2 * np.pi * np.arange(41) / 41
    np.testing.assert_allclose(np.linalg.eigvalsh(a), np.sort(2 * np.cos(angles) + 2 * np.cos(skips * angles)))
    assert len(np.unique(skips[:10])) == 10 and len(np.unique(a, axis=0)) == 30


@pytest.mark.parametrize("length", [5, 6])
def test_cycle_counts_equal_a_count_of_all_closed_paths(length):
    graphs = data.cycle_counts(4, 1, 1, num_nodes=8, length=length)
    a, paths = matrices(graphs), np.array(list(permutations(range(8), length)))
    closed = a[:, paths, np.roll(paths, 1, 1)].all(2).sum(1)
    assert (a.sum(2) == 3).all() and (graphs.labels.encode("scalars")[:, 0] * 2 * length == closed).all()


def test_point_clouds_of_a_class_differ_by_their_basis_and_hear_their_nearest():
    turned, upright = (data.point_clouds(10, 10, 10, noise=0, rotate=rotate) for rotate in (True, False))
    x, plain = (clouds.numeric.reshape(30, 24, 3) for clouds in (turned, upright))
    np.testing.assert_allclose(x @ x.mT, np.tile(plain[:10] @ plain[:10].mT, (3, 1, 1)), atol=1e-5)
    assert not np.allclose(x[:10], x[10:20], atol=0.1)
    assert (matrices(turned)[0] == kneighbors_graph(x[0], 4).toarray()).all()
