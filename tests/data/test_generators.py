import numpy as np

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
