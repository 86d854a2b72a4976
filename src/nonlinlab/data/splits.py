"""Which samples train, validate and test. What the user holds out stays out; only missing parts are chosen here."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from nonlinlab.config.identity import SPLIT_METHODS
from nonlinlab.data import groups
from nonlinlab.data.datasets.dataset import Dataset, Split
from nonlinlab.data.readers.split_files import read_split_file
from nonlinlab.errors import UserError, listed

_FRACTIONS = (0.8, 0.1, 0.1)
_TITLES = ("training", "validation", "test")
_NONE = np.zeros(0, np.int64)
_RESPLIT = "To pool all samples and split them anew, set data.resplit=true."


def choose_split(
    data: Dataset,
    split: str = "auto",
    fractions: Sequence[float] = _FRACTIONS,
    folds: int | None = None,
    fold: int = 0,
    seed: int = 0,
    resplit: bool = False,
    split_codes: Sequence[str] = (),
    say: Callable[[str], None] = lambda origin: None,
) -> Split:
    """`split` is auto (the data's own, or else random), random, ordered, scaffold, or a file's path.

    `say` is told, in a few phrases, where the split came from.
    """
    shares = isinstance(fractions, list | tuple) and all(isinstance(share, float) for share in fractions)
    if not shares or len(fractions) != 3 or min(fractions) <= 0 or abs(sum(fractions) - 1) > 1e-6:
        raise UserError(f"data.fractions must be three positive shares that add up to 1, not {fractions}.")
    given, origin = given_splits(data, split, resplit, split_codes)
    if len(given) > 1:
        if fold >= len(given) or (folds or 0) > len(given):
            raise UserError(
                f"There are {len(given)} folds in {origin}, so there is no fold {max(fold, (folds or 0) - 1)}."
            )
        given, origin, folds = [given[fold]], f"fold {fold} of {len(given)} in {origin}", None
    elif fold >= (folds or 1):
        raise UserError(f"data.fold={fold} needs data.folds above {fold}, or a file of several folds in data.split.")
    parts = given[0] if given else Split(np.arange(len(data)), _NONE, _NONE)
    parts = Split(*(part[~data.is_left_out[part]] for part in parts))
    if resplit and data.split is not None:
        say(f"not by {data.reading.split}")
    if given:
        say(origin)
    if data.groups is not None:
        groups.require_whole_groups(parts, data.groups, f"{origin}. {_RESPLIT}")

    missing, is_seeded = [title for title, part in zip(_TITLES[1:], parts[1:], strict=True) if not len(part)], False
    if missing:
        parts, how, is_seeded = _with_missing_parts(data, parts, split, fractions, folds, fold, seed)
        how = f"as fold {fold} of {folds}, {how}" if folds else how
        say(f"{' and '.join(missing)} taken from its training samples {how}" if given else f"chosen {how}")
    elif folds or split in SPLIT_METHODS[1:]:
        choice = f"data.folds={folds}" if folds else f"data.split={split}"
        raise UserError(f"{choice} would train on samples that are held out by {origin}. Leave it out. {_RESPLIT}")
    idle = ["data.seed"] * bool(seed and not data.generated and not is_seeded)
    if idle := idle + ["data.fractions"] * (tuple(fractions) != _FRACTIONS and not missing):
        say(f"not changed by {' or '.join(idle)}")

    for title, part in zip(_TITLES, parts, strict=True):
        if len(part) == 0:
            raise UserError(
                f"The {title} split is empty{f' in {origin}' * bool(given)}. The data has {len(data)} samples."
            )
    if data.labels:
        data.labels.require(np.concatenate(parts))
    return Split(*(np.sort(part) for part in parts))


def _with_missing_parts(
    data: Dataset, parts: Split, method: str, fractions: Sequence[float], folds: int | None, fold: int, seed: int
) -> tuple[Split, str, bool]:
    """The whole split, how it was chosen, and whether the seed had a say."""
    how = f"at random with data.seed={seed}"
    if data.groups is not None:
        if method in ("ordered", "scaffold"):
            raise UserError(f"data.group and data.split={method} each decide the split. Leave one out.")
        grouped = groups.at_random(parts, data.groups.names[0], fractions, folds, fold, seed)
        return grouped, f"in whole groups of {data.groups.name}, {how}", True
    if method == "ordered":
        return _completed(parts, np.arange(len(data)), fractions, folds, fold), "in order", False
    if method != "scaffold" and data.blocks is not None:
        return groups.at_random(parts, data.blocks, fractions, folds, fold, seed), f"along the first axis, {how}", True
    if method != "scaffold":
        order = _mixed(len(data), data.labels.strata() if data.labels else None, seed)
        return _completed(parts, order, fractions, folds, fold), how, True
    if data.scaffolds is None:
        raise UserError("data.split=scaffold needs data=smiles. For other data, name a column with data.group.")
    if folds:
        return groups.at_random(parts, data.scaffolds, fractions, folds, fold, seed), f"in whole scaffolds, {how}", True
    return groups.by_rarity(parts, data.scaffolds, fractions), "by scaffold, with the commonest for training", False


def given_splits(data: Dataset, split: str, resplit: bool, split_codes: Sequence[str]) -> tuple[list[Split], str]:
    """The split or folds that the user has given, in a file or in the data, and where they are."""
    own = [] if resplit or data.split is None else [data.split] if isinstance(data.split, Split) else data.split
    if split in SPLIT_METHODS:
        return own, "the generator" if data.generated else data.reading.split
    splits, unused = read_split_file(Path(split), data, list(split_codes))
    for theirs in splits if len(own) == 1 else ():
        seen = np.r_[np.intersect1d(theirs.train, own[0].val), np.intersect1d(np.r_[theirs[:2]], own[0].test)]
        if len(seen):
            raise UserError(
                f"{split} trains or validates on sample {data.ids[seen[0]]}, which is held out by "
                f"{data.reading.split}. {_RESPLIT}"
            )
    if len(own) > 1:
        raise UserError(f"Both {split} and {data.reading.split} give splits. {_RESPLIT}")
    return splits, split + f" (unused in it: {listed(unused)})" * bool(unused)


def consecutive(train: int, val: int, test: int) -> Split:
    return Split(*np.split(np.arange(train + val + test), [train, train + val]))


def _mixed(count: int, strata: np.ndarray | None, seed: int) -> np.ndarray:
    """A random order in which each class is evenly spread, so that every stretch of it is stratified."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(count)
    if strata is None:
        return order
    order = order[np.argsort(strata[order], kind="stable")]
    sizes = np.unique(strata, return_counts=True)[1]
    places = np.concatenate([(np.arange(size) + rng.uniform()) / size for size in sizes])
    return order[np.argsort(places)]


def _completed(split: Split, order: np.ndarray, fractions: Sequence[float], folds: int | None, fold: int) -> Split:
    """Take the missing parts from the training samples. Folds turn the test part, or if it is given, the other."""
    train = order[np.isin(order, split.train)]
    held_out: dict[str, np.ndarray] = {}
    count = len(train)
    for name, share in (("test", fractions[2]), ("val", fractions[1])):
        if len(getattr(split, name)):
            continue
        if folds and not held_out:
            if folds > count:
                raise UserError(f"{count} samples cannot fill {folds} folds.")
            blocks = np.array_split(train, folds)
            train, held_out[name] = np.concatenate(blocks[fold + 1 :] + blocks[:fold]), blocks[fold]
        else:
            train, held_out[name] = np.split(train, [-max(1, round(share * count))])
    return split._replace(train=train, **held_out)
