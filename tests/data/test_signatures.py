from collections import defaultdict
from itertools import pairwise

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nonlinlab.data import Graphs, Labels, read_graphs
from nonlinlab.data.datasets.signatures import among


@given(st.integers(0, 10**6), st.floats(-6, 6))
def test_a_graph_is_known_again_renumbered_and_rounded_but_not_with_another_edge(seed, exponent):
    rng = np.random.default_rng(seed)
    x, order = rng.normal(size=(30, 3)) * 10**exponent, rng.permutation(30)
    edges = np.argwhere(rng.random((30, 30)) < 0.3).T

    def graphs(x, edges):
        return Graphs(np.array([30]), edges, np.arange(1), Labels.of(np.array([0.5])), numeric=x)

    spec = graphs(x, edges).describe(np.arange(1))
    original = graphs(x, edges).signatures(spec)
    assert among(graphs(x[order].astype(np.float32), order.argsort()[edges]).signatures(spec), original).all()
    assert not among(graphs(x, edges[:, 1:]).signatures(spec), original).any()


def test_the_repeated_molecules_of_nci1_are_the_isomorphic_ones(shared):
    data = read_graphs(shared / "tu/NCI1")
    signatures = data.signatures(data.describe(np.arange(len(data))))
    whole = nx.Graph(data.edges.T.tolist())
    whole.add_nodes_from((node, {"element": code}) for node, code in enumerate(data.categorical[0].names[0]))
    graphs = [whole.subgraph(range(start, end)).copy() for start, end in pairwise(data.ptr)]

    def formula(graph):
        return graph.size(), *sorted(element for _, element in graph.nodes("element"))

    known = defaultdict(list)
    for graph in graphs[::2]:
        known[formula(graph)].append(graph)
    isomorphic = [any(nx.vf2pp_is_isomorphic(g, other, "element") for other in known[formula(g)]) for g in graphs[1::2]]
    assert among(signatures[:, 1::2], signatures[:, ::2]).tolist() == isomorphic and any(isomorphic)
