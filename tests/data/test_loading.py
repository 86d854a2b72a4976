import pickle

import numpy as np
import pytest
import torch

from nonlinlab.data import synthetic_graphs
from nonlinlab.data.loading import Batches, Shares


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_the_ranks_shares_make_up_one_devices_steps_without_padding(ranks):
    samples = np.arange(3, 26)
    shares = [list(Shares(samples, 4, 7, rank, ranks, epoch=2)) for rank in range(ranks)]
    for (step, size), *parts in zip(Shares(samples, 4, 7, epoch=2), *shares, strict=True):
        assert sorted(np.concatenate([part for part, _ in parts])) == sorted(step)
        assert {total for _, total in parts} == {size} == {len(step)}


def test_batches_reach_a_worker_that_is_not_forked():
    data = synthetic_graphs(4, 2, 2)
    data.fingerprint()
    batches, share = Batches(data, data.describe(data.split.train)), (np.array([3, 1]), 2)
    assert torch.equal(pickle.loads(pickle.dumps(batches))[share].x, batches[share].x)
