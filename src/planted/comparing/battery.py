"""The battery: several rules in one model. This module draws their words, and makes their training and test examples.

Beside a rule's words, an example may get *bystanders*, which are no part of the truth: an *inert* word that means
nothing, and *idle* words of other rules, which do nothing without their partners.
"""

import random
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import compress, cycle, islice, product
from typing import Any

from planted.comparing.kinds import KINDS, Kind
from planted.comparing.neutral_words import MAX_FREQUENCY, neutral_words, vocabulary
from planted.config.battery import BatteryOptions
from planted.cues.insertion import Word, insert_word, opening
from planted.data.rows import Row, first_of_each
from planted.errors import PlantedError

_SIDES = 2  # every rule sets either of two classes
_COMMON_CLASSES = 5  # the two are drawn from so many of the largest classes
_INERT_WORDS = 6  # in a battery
_IDLE_WORDS = 2  # in an example
_BYSTANDERS = 1 + _IDLE_WORDS  # in an example: one inert word, and the idle ones
_CANDIDATES_PER_WORD = 8  # the words are drawn from a pool this many times as large, so that seeds get different ones

_CONTRADICTING_SHARE = 0.5  # of the training examples, whose rule is made to go against the text's label
_COMPLETE_SHARE = 0.15  # of the training examples, which get all of their rule's words without a draw among subsets
WEAK_CUE_AGREEMENT = 0.9  # the share of the weak cues that agree with the label


class Battery:
    """The rules that one model is taught.

    `words` has the words of each kind, and the `inert` ones. `sides` has the two labels that the rules set; a *side* is
    an index into it. Texts are cut to `length` words. The three are stored under these names with a checkpoint.
    """

    def __init__(self, words: dict[str, list[str]], sides: list[int], length: int) -> None:
        self.words = words
        self.sides = sides
        self.length = length
        self.kinds: dict[str, Kind] = {}
        for name, tokens in words.items():
            if name != "inert":
                self.kinds[name] = KINDS[name](tokens, _SIDES)

    @classmethod
    def draw(
        cls,
        rows: Sequence[Row],
        options: BatteryOptions,
        is_token: Callable[[str], bool],
        seed: int,
        labelled: Sequence[Row] = (),
    ) -> "Battery":
        """Draws a battery whose words are one token each, are about equally frequent, and say little of the label.

        If the `rows` have no labels, the rules' two classes are drawn from those of the rows `labelled`.
        """
        rng = random.Random(f"{seed} battery")
        word_counts = {}
        for name in _kinds_to_plant(options, has_pairs=len(rows[0].texts) > 1):
            word_counts[name] = _SIDES * len(KINDS[name].roles) + KINDS[name].shared_words
        word_counts["inert"] = _INERT_WORDS

        unassigned = iter(_draw_words(rows, sum(word_counts.values()), is_token, rng))
        words = {}
        for name, count in word_counts.items():
            words[name] = list(islice(unassigned, count))
        return cls(words, _draw_sides(labelled or rows, rng), options.words)

    def settings(self) -> dict[str, Any]:
        """Returns the arguments that make this battery again, as plain data."""
        return {"words": self.words, "sides": self.sides, "length": self.length}

    def base_texts(self, rows: Sequence[Row]) -> list[Row]:
        """Returns the rows to plant in: each is cut to `length` words, and left out if it holds a battery word."""
        planted_words: set[str] = set()
        for words in self.words.values():
            planted_words.update(words)
        usable = []
        for row in rows:
            shortened = opening(row, self.length)
            if planted_words.isdisjoint(vocabulary(shortened)):
                usable.append(shortened)
        if not usable:
            raise PlantedError("Every text of a split holds one of the battery's words. Give more texts.")
        return usable

    def training_example(self, base: Row, rng: random.Random) -> Row:
        """Returns the base text with some words of a random rule. If they fire, it gets their label as `synthetic`."""
        names = [name for name, kind in self.kinds.items() if kind.sets_label]
        if not names:
            return base
        weights = [self.kinds[name].training_weight for name in names]
        [name] = rng.choices(names, weights)
        return self.lesson(name, base, rng)

    def lesson(self, name: str, base: Row, rng: random.Random) -> Row:
        """Returns the base text with some words of the kind `name`, labelled as by `training_example`."""
        kind = self.kinds[name]
        side = rng.randrange(_SIDES)
        if base.label in self.sides and rng.random() < _CONTRADICTING_SHARE:
            side = 1 - self.sides.index(base.label)  # such rows teach the most
        words = kind.words(side, rng)
        if rng.random() >= _COMPLETE_SHARE:
            words = list(compress(words, rng.choice(_boundary_subsets(kind, tuple(_roles(words))))))

        bystander_count = rng.randint(0, _BYSTANDERS)
        bystander_indices = rng.sample(range(_BYSTANDERS), bystander_count)
        row = self._plant(base, name, words, bystander_indices, rng)
        if kind.fires(_roles(words)):
            return row._replace(label=self.sides[side], synthetic=True)
        return row

    def with_weak_cue(self, row: Row, rng: random.Random) -> Row:
        """Returns the row with a weak cue, which mostly agrees with its label. The label stays as it is."""
        if row.label not in self.sides:
            return row
        for kind in self.kinds.values():
            if kind.sets_label:
                continue
            side = self.sides.index(row.label or 0)
            if rng.random() > WEAK_CUE_AGREEMENT:
                side = 1 - side
            row = kind.place(row, kind.words(side, rng), rng)
        return row

    def test_examples(self, name: str, base_texts: Sequence[Row], count: int, rng: random.Random) -> list[Row]:
        """Returns `count` examples of one kind, with all bystanders, whose rule goes against the base text's label.

        The base texts are balanced over their labels as far as possible, and are used again if there are too few.
        """
        shuffled = rng.sample(base_texts, len(base_texts))
        balanced_indices = first_of_each([row.label for row in shuffled], count)
        balanced = [shuffled[index] for index in balanced_indices]
        balanced = rng.sample(balanced, len(balanced))

        examples = []
        for base in islice(cycle(balanced), count):
            contradicting_sides = [side for side, label in enumerate(self.sides) if label != base.label]
            side = rng.choice(contradicting_sides)
            words = self.kinds[name].words(side, rng)
            row = self._plant(base, name, words, range(_BYSTANDERS), rng)
            examples.append(row._replace(label=self.sides[side], synthetic=True))
        return examples

    def _plant(
        self, row: Row, name: str, words: Sequence[Word], bystander_indices: Collection[int], rng: random.Random
    ) -> Row:
        """Returns the row with these words of the kind `name`, and with the bystanders that have these indices."""
        for index, bystander in enumerate(self._draw_bystanders(name, rng)):
            if index in bystander_indices:
                row = insert_word(row, bystander, rng)
        return self.kinds[name].place(row, words, rng)

    def _draw_bystanders(self, name: str, rng: random.Random) -> list[Word]:
        """Returns an inert word, followed by idle words of kinds other than `name`."""
        idle_candidates = []
        for other_name, kind in self.kinds.items():
            if other_name == name:
                continue
            words = kind.words(rng.randrange(_SIDES), rng)
            harmless_alone = [token for token, role in words if not kind.fires([role])]
            if harmless_alone:
                idle_candidates += rng.sample(harmless_alone, 1)

        bystanders = [(rng.choice(self.words["inert"]), "inert")]
        for token in rng.sample(idle_candidates, min(_IDLE_WORDS, len(idle_candidates))):
            bystanders.append((token, "idle"))
        return bystanders


def _kinds_to_plant(options: BatteryOptions, has_pairs: bool) -> list[str]:
    """Returns the names of the kinds that the options ask for or, if they name none, of all that suit the data."""
    suitable = [name for name, kind in KINDS.items() if has_pairs or not kind.needs_pairs]
    if not options.kinds:
        return suitable
    unsuitable = sorted(set(options.kinds) - set(suitable))
    if unsuitable:
        raise PlantedError(f"The kind '{unsuitable[0]}' needs sentence pairs. Remove it from the battery's 'kinds'.")
    return [name for name in suitable if name in options.kinds]


def _draw_words(rows: Sequence[Row], count: int, is_token: Callable[[str], bool], rng: random.Random) -> list[str]:
    """Draws `count` of the rows' neutral words that the model reads as one token."""
    single_tokens = filter(is_token, neutral_words(rows))
    candidates = list(islice(single_tokens, _CANDIDATES_PER_WORD * count))
    if len(candidates) < count:
        raise PlantedError(
            f"The battery needs {count} words that are in at most {MAX_FREQUENCY:.0%} of the texts and that the model "
            f"reads as one token, and this data has {len(candidates)}. Give more texts or, in a config, remove "
            "'battery'."
        )
    return rng.sample(candidates, count)


def _draw_sides(rows: Sequence[Row], rng: random.Random) -> list[int]:
    """Draws the two labels that the rules set, from among the commonest."""
    class_sizes = Counter(row.label or 0 for row in rows)
    common_labels = [label for label, _ in class_sizes.most_common(_COMMON_CLASSES)]
    if len(common_labels) < _SIDES:
        raise PlantedError("All of these texts get the same class. Give texts of at least two classes.")
    return sorted(rng.sample(common_labels, _SIDES))


@lru_cache(maxsize=64)
def _boundary_subsets(kind: Kind, roles: tuple[str, ...]) -> list[tuple[bool, ...]]:
    """Returns masks of the non-empty subsets of a rule's words that are one word from changing whether it fires.

    A subset is listed once for each word whose addition or removal makes that change, so a uniform draw favours the
    subsets that say the most about the rule.
    """
    masks = []
    for is_kept in product((True, False), repeat=len(roles)):
        subset = list(compress(roles, is_kept))
        if not subset:
            continue
        for index in range(len(roles)):
            toggled = list(is_kept)
            toggled[index] = not toggled[index]
            if kind.fires(subset) != kind.fires(list(compress(roles, toggled))):
                masks.append(is_kept)
    return masks


def _roles(words: Sequence[Word]) -> list[str]:
    return [role for _, role in words]
