"""Splits that keep each group of samples, or each scaffold, in one part."""

import heapq
from collections.abc import Sequence

import numpy as np

from nonlinlab.data.datasets.dataset import Split
from nonlinlab.data.tables.columns import Column
from nonlinlab.errors import UserError


def by_rarity(split: Split, groups: np.ndarray, fractions: Sequence[float]) -> Split:
    """OGB's scaffold split of the training samples: the largest groups train, and the others fill the missing parts."""
    _, first, own, sizes = np.unique(groups[split.train], return_index=True, return_inverse=True, return_counts=True)
    val, test = (0 if len(given) else share for given, share in zip(split[1:], fractions[1:], strict=True))
    most = fractions[0] + (0 if val else fractions[1]) + (0 if test else fractions[2])
    most_trained, most_untested = most * len(own), (most + val) * len(own) if test else len(own)
    parts, trained, validated = np.zeros(len(sizes), int), 0, 0
    for group in np.lexsort((first, sizes))[::-1]:
        if trained + sizes[group] <= most_trained:
            trained += sizes[group]
        elif val and trained + validated + sizes[group] <= most_untested:
            parts[group], validated = 1, validated + sizes[group]
        else:
            parts[group] = 2
    return Split(*(np.r_[given, split.train[parts[own] == k]] for k, given in enumerate([split.train[:0], *split[1:]])))


def at_random(
    split: Split, groups: np.ndarray, fractions: Sequence[float], folds: int | None, fold: int, seed: int
) -> Split:
    """Take the missing parts from the training samples, in whole groups. Folds turn the first part that is missing."""
    _, own, sizes = np.unique(groups[split.train], return_inverse=True, return_counts=True)
    missing = {
        name: share for name, share in (("test", fractions[2]), ("val", fractions[1])) if not len(getattr(split, name))
    }
    if len(sizes) < max(len(missing) + 1, folds or 0):
        raise UserError(f"{len(sizes)} groups cannot fill {f'{folds} folds' if folds else 'the parts of a split'}.")
    left, held_out = np.random.default_rng(seed).permutation(len(sizes)), dict[str, np.ndarray]()
    for name, share in missing.items():
        if folds and not held_out:
            is_taken = _folds(sizes[left], folds) == fold
        else:
            is_taken = _near(sizes[left], share * len(own), len(missing) - len(held_out))
        held_out[name], left = split.train[np.isin(own, left[is_taken])], left[~is_taken]
    return split._replace(train=split.train[np.isin(own, left)], **held_out)


def _folds(sizes: np.ndarray, count: int) -> np.ndarray:
    """Each group's fold: the largest first, each into the fold that has the fewest samples."""
    loads, folds = [(0, fold) for fold in range(count)], np.empty(len(sizes), int)
    for group in np.argsort(-sizes, kind="stable"):
        load, folds[group] = loads[0]
        heapq.heapreplace(loads, (load + sizes[group], folds[group]))
    return folds


def _near(sizes: np.ndarray, wanted: float, spare: int) -> np.ndarray:
    """In order, each group that brings the number of samples nearer to `wanted`. If none does, the smallest.

    `spare` groups are left for the other parts.
    """
    is_taken, total, left = np.zeros(len(sizes), bool), 0, len(sizes)
    for group, size in enumerate(sizes.tolist()):
        if total + size / 2 < wanted and left > spare:
            is_taken[group], total, left = True, total + size, left - 1
    if len(sizes) and not total:
        is_taken[sizes.argmin()] = True
    return is_taken


def require_whole_groups(split: Split, groups: Column, advice: str) -> None:
    codes, earlier = groups.names[0], np.zeros(0, np.int64)
    for part in split:
        is_shared = np.zeros(len(codes), bool)
        is_shared[part] = np.isin(codes[part], earlier)
        groups.refuse(is_shared, f"{groups.name} {{}} is in two parts of {advice}")
        earlier = np.r_[earlier, codes[part]]
