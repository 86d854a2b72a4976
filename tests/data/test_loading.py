import pickle

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from nonlinlab.data import synthetic_graphs
from nonlinlab.data.loading import Batches, Shares


@given(st.integers(1, 40), st.integers(1, 12), st.integers(1, 5))
def test_the_ranks_shares_make_up_one_devices_steps_without_padding(count, batch_size, ranks):
    samples = 3 + np.arange(count)
    shares = [list(Shares(samples, batch_size, 7, rank, ranks, epoch=2)) for rank in range(ranks)]
    for (step, size), *parts in zip(Shares(samples, batch_size, 7, epoch=2), *shares, strict=True):
        assert sorted(np.concatenate([part for part, _ in parts])) == sorted(step)
        assert {total for _, total in parts} == {size} == {len(step)}


def test_batches_reach_a_worker_that_is_not_forked():
    data = synthetic_graphs(4, 2, 2)
    data.fingerprint()
    batches, share = Batches(data, data.describe(data.split.train)), (np.array([3, 1]), 2)
    assert torch.equal(pickle.loads(pickle.dumps(batches))[share].x, batches[share].x)
