"""The paired comparison of two models' answers: the task's metric, each group's errors, and the texts that turned."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel
from scipy.stats import hypergeom

from planted.auditing.diff.answers import Answers
from planted.auditing.diff.reference import Class, Reference
from planted.cues.lexicon import words_of
from planted.data.rows import Texts
from planted.metrics.paired import PairedCounts, score_upper_bound

ALPHA = 0.05  # the chance that any group is wrongly shown to be worse, and that any word is wrongly listed
_CLEAR_LOSS = 0.03  # of a group's texts
_CLEAR_LOSS_UNLABELLED = 0.1  # some predictions change in any training
_RESAMPLES = 500
_LISTED_WORDS = 10


class TaskChange(BaseModel):
    """The task's metric. `low` and `high` bound its change at 95%."""

    metric: str
    before: float
    after: float
    low: float
    high: float


class GroupChange(BaseModel):
    """The share of errors among some texts. `low` and `high` bound its rise, for all groups together at 95%."""

    group: str
    rows: int
    before: float
    after: float
    low: float
    high: float
    turned_wrong: int
    turned_right: int
    is_class: bool  # and no part of one
    labelled: bool  # False where an error is a change from the old model's answer
    beyond_chance: bool  # it is shown to have lost more than it has gained
    clearly_worse: bool

    @property
    def loss(self) -> float:
        return (self.turned_wrong - self.turned_right) / self.rows


class SharedWord(BaseModel):
    word: str
    new_errors: int  # that hold it
    rows: int  # that hold it, and were right before


class Changes(BaseModel):
    task: TaskChange
    groups: list[GroupChange]
    shared_words: list[SharedWord]
    turned_wrong: list[int]  # the texts' numbers
    turned_right: list[int]

    @property
    def clearly_worse(self) -> list[GroupChange]:
        """Lists the groups that are clearly worse, the largest loss first."""
        return sorted((group for group in self.groups if group.clearly_worse), key=lambda group: -group.loss)


def changes_between(
    reference: Reference, after: Answers, texts: Sequence[Texts], holders: Mapping[str, np.ndarray]
) -> Changes:
    """Compares answers with the old model's. `holders` has masks of the texts, under phrases such as "with a cue"."""
    was_wrong = reference.errors(reference.old).any(axis=1)
    is_wrong = reference.errors(after).any(axis=1)
    turned_wrong = np.asarray(is_wrong & ~was_wrong)
    is_judged = ~np.isnan(reference.wanted).all(axis=1)
    return Changes(
        task=_task_change(reference, after),
        groups=group_changes(reference, after, holders),
        shared_words=_shared_words(texts, could_turn=is_judged & ~was_wrong, turned=turned_wrong),
        turned_wrong=np.flatnonzero(turned_wrong).tolist(),
        turned_right=np.flatnonzero(was_wrong & ~is_wrong).tolist(),
    )


def _task_change(reference: Reference, after: Answers) -> TaskChange:
    """Gives the change a paired bootstrap's interval. The metric is no mean, so each resample is scored anew."""
    size = len(after.said)
    rng = np.random.default_rng(0)
    differences = []
    for _ in range(_RESAMPLES):
        texts = rng.integers(size, size=size)
        differences.append(reference.metric(after, texts) - reference.metric(reference.old, texts))
    defined = [difference for difference in differences if not np.isnan(difference)]
    low, high = np.quantile(defined, [ALPHA / 2, 1 - ALPHA / 2]) if defined else (-1, 1)
    old, new = np.nan_to_num([reference.metric(answers, np.arange(size)) for answers in (reference.old, after)])
    return TaskChange(metric=reference.metric_name, before=old, after=new, low=low, high=high)


def group_changes(reference: Reference, after: Answers, holders: Mapping[str, np.ndarray]) -> list[GroupChange]:
    """Returns the change in each class, and in each of its parts that `holders` marks."""
    groups: list[tuple[Class, bool]] = []  # each with whether it is a whole class
    for whole in reference.classes():
        groups.append((whole, True))
        for phrase, holds in holders.items():
            texts = whole.texts & holds
            if 0 < texts.sum() < whole.texts.sum():
                name = f"{whole.name} {phrase}" if whole.is_labelled else f"{whole.name}, {phrase}"
                groups.append((whole._replace(name=name, texts=texts), False))
    was_wrong, is_wrong = reference.errors(reference.old), reference.errors(after)
    alpha = ALPHA / max(len(groups), 1)
    changes = []
    for group, is_whole in groups:
        errors = was_wrong[group.texts, group.label], is_wrong[group.texts, group.label]
        changes.append(_group_change(group, *errors, alpha, is_whole))
    return changes


def _group_change(
    group: Class, was_wrong: np.ndarray, is_wrong: np.ndarray, alpha: float, is_whole: bool
) -> GroupChange:
    """Without labels, only a whole class can be clearly worse: a change in the texts with a cue may be the aim."""
    counts = PairedCounts(int((is_wrong & ~was_wrong).sum()), int((was_wrong & ~is_wrong).sum()), len(is_wrong))
    high = score_upper_bound(counts, alpha / 2)
    low = -score_upper_bound(PairedCounts(counts.losses, counts.wins, counts.trials), alpha / 2)
    beyond_chance = low > 0
    if group.is_labelled:
        clearly_worse = beyond_chance and counts.difference > _CLEAR_LOSS
    else:
        clearly_worse = is_whole and low > _CLEAR_LOSS_UNLABELLED
    return GroupChange(
        group=group.name,
        rows=counts.trials,
        before=float(was_wrong.mean()),
        after=float(is_wrong.mean()),
        low=low,
        high=high,
        turned_wrong=counts.wins,
        turned_right=counts.losses,
        is_class=is_whole,
        labelled=group.is_labelled,
        beyond_chance=beyond_chance,
        clearly_worse=clearly_worse,
    )


def _shared_words(texts: Sequence[Texts], could_turn: np.ndarray, turned: np.ndarray) -> list[SharedWord]:
    """Lists the words that the new errors hold more often than chance allows, by Fisher's exact test."""
    in_all: Counter[str] = Counter()
    in_errors: Counter[str] = Counter()
    for number in np.flatnonzero(could_turn).tolist():
        words = {word for text in texts[number] for word in words_of(text) if word[0].isalnum()}
        in_all.update(words)
        if turned[number]:
            in_errors.update(words)
    candidates = sorted(word for word, count in in_errors.items() if count > 1)
    errors = np.array([in_errors[word] for word in candidates])
    holders = np.array([in_all[word] for word in candidates])
    chances = hypergeom.sf(errors - 1, could_turn.sum(), holders, turned.sum())
    tested = sum(count > 1 for count in in_all.values())
    shared = []
    for index in np.argsort(chances, kind="stable")[:_LISTED_WORDS]:
        if chances[index] < ALPHA / tested:
            shared.append(SharedWord(word=candidates[index], new_errors=errors[index], rows=holders[index]))
    return shared
