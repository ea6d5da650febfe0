"""Which rows of a split to keep, where a text is there more than once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.data.texts import column_keys

NO_ANSWER = -1


class Repeats(NamedTuple):
    """What was found among a split's texts."""

    is_kept: np.ndarray  # for each row
    dropped: Counter[str]  # the number of other rows, by reason
    variants: int  # rows that differ from the copy that stands for them


def find_repeats(
    texts: Sequence[pa.ChunkedArray], answers: np.ndarray, held_out: Sequence[Sequence[pa.ChunkedArray]], exact: bool
) -> Repeats:
    """Keeps the first labelled row with each text, unless the text has conflicting labels or is in a held-out split.

    `texts` and each split of `held_out` have a column for each text of a row. `answers` numbers what two copies must
    agree on. Unless `exact`, texts that differ only in case or spacing are one text.
    """
    keys = column_keys(texts, exact)
    groups = pc.rank(keys, tiebreaker="dense").to_numpy().astype(int) - 1
    labelled_first = np.argsort(answers == NO_ANSWER, kind="stable")
    _, first_places = np.unique(groups[labelled_first], return_index=True)
    standing = labelled_first[first_places][groups]  # for each row, the copy that stands for it

    is_copy = standing != np.arange(len(groups))
    disagrees = (answers != NO_ANSWER) & (answers != answers[standing])
    conflicts = np.isin(groups, groups[disagrees])
    overlaps = np.zeros(len(groups), dtype=bool)
    for split in held_out:
        others = _without_spaces(column_keys(split, exact), exact).combine_chunks()
        overlaps |= pc.is_in(_without_spaces(keys, exact), others).to_numpy()

    masks = {
        "also in a held-out split": overlaps,
        "same text, different labels": conflicts & ~overlaps,
        "duplicate": is_copy & ~conflicts & ~overlaps,
    }
    dropped = Counter({reason: int(mask.sum()) for reason, mask in masks.items() if mask.any()})
    variants = _count_different(texts, np.flatnonzero(is_copy), standing[is_copy])
    return Repeats(~(is_copy | conflicts | overlaps), dropped, variants)


def _without_spaces(keys: pa.ChunkedArray, exact: bool) -> pa.ChunkedArray:
    """Lets a corpus that was split into tokens match its original."""
    return keys if exact else pc.replace_substring(keys, " ", "")


def _count_different(texts: Sequence[pa.ChunkedArray], rows: np.ndarray, others: np.ndarray) -> int:
    """Counts the rows whose texts are not exactly those of the other row beside each."""
    if not len(rows):
        return 0
    differences = [pc.not_equal(column.take(rows), column.take(others)).to_numpy() for column in texts]
    return int(np.any(differences, axis=0).sum())
