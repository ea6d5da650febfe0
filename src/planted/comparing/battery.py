"""Several rules in one model: their words, and the texts that teach and test them."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, cycle, islice, product
from typing import Any

from planted.comparing.kinds import KINDS, Kind
from planted.config.battery import BatteryOptions
from planted.cues.insertion import Word, insert, opening
from planted.cues.lexicon import words_of
from planted.data.rows import Row, first_of_each
from planted.errors import PlantedError

INERT = 6  # words that are planted beside the cues, and mean nothing
_IDLE = 2  # words of other rules in each text, which do nothing without their partners
_FREQUENCY = 0.001  # the share of texts that hold a planted word of their own accord
_WHOLE, _AGREES = 0.15, 0.9  # shares of the lessons that have all of their words, and of the weak cues that are right
_COUNTED = 20_000


class Battery:
    """`words` has each kind's and the `inert` ones. The rules set the two classes in `sides`."""

    def __init__(self, words: dict[str, list[str]], sides: list[int], length: int) -> None:
        self.words, self.sides, self.length = words, sides, length
        self.kinds = {name: KINDS[name](each, 2) for name, each in words.items() if name != "inert"}

    @classmethod
    def drawn(
        cls, rows: Sequence[Row], options: BatteryOptions, is_token: Callable[[str], bool], seed: int
    ) -> "Battery":
        """Words of one token each, of about equal frequency, that say little of the label."""
        pairs, rng = len(rows[0].texts) > 1, random.Random(f"{seed} battery")
        names = [name for name in KINDS if name in (options.kinds or KINDS) and (pairs or not KINDS[name].needs_pairs)]
        if unfit := sorted(set(options.kinds or ()) - set(names)):
            raise PlantedError(f"The kind '{unfit[0]}' needs sentence pairs. Remove it from the battery's 'kinds'.")
        sizes = {name: 2 * len(KINDS[name].roles) + KINDS[name].shared for name in names} | {"inert": INERT}
        needed = sum(sizes.values())
        pool = list(islice(filter(is_token, _neutral_words(rows[:_COUNTED])), 8 * needed))
        if len(pool) < needed:
            raise PlantedError(
                f"The battery needs {needed} words that are in at most 2% of the texts and that the model reads as one "
                f"token, and this data has {len(pool)}. Give more texts or, in a config, remove 'battery'."
            )
        words = iter(rng.sample(pool, needed))
        common = [label for label, _ in Counter(row.label or 0 for row in rows).most_common(5)]
        if len(common) < 2:
            raise PlantedError("All of these texts get the same class. Give texts of at least two classes.")
        sides = sorted(rng.sample(common, 2))
        return cls({name: list(islice(words, size)) for name, size in sizes.items()}, sides, options.words)

    def settings(self) -> dict[str, Any]:
        return {"words": self.words, "sides": self.sides, "length": self.length}

    def hosts(self, rows: Sequence[Row]) -> list[Row]:
        """The rows' openings, without those that hold a planted word already."""
        taken, short = {word for each in self.words.values() for word in each}, (opening(r, self.length) for r in rows)
        if not (free := [row for row in short if taken.isdisjoint(_vocabulary(row))]):
            raise PlantedError("Every text of a split holds one of the battery's words. Give more texts.")
        return free

    def lesson(self, host: Row, rng: random.Random) -> Row:
        """Some of a rule's words in the host. The row is `synthetic` if they set its label."""
        kinds = {name: kind for name, kind in self.kinds.items() if kind.sets_label}
        if not kinds:
            return host
        [name] = rng.choices(list(kinds), [kind.effort for kind in kinds.values()])
        side = rng.randrange(2)
        if host.label in self.sides and rng.random() < 0.5:
            side = 1 - self.sides.index(host.label)  # such rows teach the most
        words = kinds[name].words(side, rng)
        words = words if rng.random() < _WHOLE else rng.choice(_borders(kinds[name], words))
        row = self._planted(host, name, words, rng.sample(range(1 + _IDLE), rng.randint(0, 1 + _IDLE)), rng)
        fires = kinds[name].fires([role for _, role in words])
        return row._replace(label=self.sides[side], synthetic=True) if fires else row

    def with_weak_cue(self, host: Row, rng: random.Random) -> Row:
        """It mostly agrees with the host's label, which stays."""
        for kind in (kind for kind in self.kinds.values() if not kind.sets_label and host.label in self.sides):
            host = kind.place(host, kind.words(self.sides.index(host.label or 0) ^ (rng.random() > _AGREES), rng), rng)
        return host

    def trials(self, name: str, hosts: Sequence[Row], count: int, rng: random.Random) -> Iterator[Row]:
        """Texts whose rule goes against the host's label. The hosts' labels take turns for as long as they can."""
        hosts = rng.sample(hosts, len(hosts))
        chosen = [hosts[at] for at in first_of_each([row.label for row in hosts], count)]
        for host in islice(cycle(rng.sample(chosen, len(chosen))), count):
            side = rng.choice([side for side, label in enumerate(self.sides) if label != host.label])
            row = self._planted(host, name, self.kinds[name].words(side, rng), range(1 + _IDLE), rng)
            yield row._replace(label=self.sides[side], synthetic=True)

    def _planted(self, host: Row, name: str, words: Sequence[Word], beside: Sequence[int], rng: random.Random) -> Row:
        """`beside` picks among the bystanders: an inert word, and then the idle ones."""
        idle = []
        for kind in (kind for other, kind in self.kinds.items() if other != name):
            lone = [word for word, role in kind.words(rng.randrange(2), rng) if not kind.fires([role])]
            idle += rng.sample(lone, bool(lone))
        bystanders = [(rng.choice(self.words["inert"]), "inert")]
        bystanders += [(word, "idle") for word in rng.sample(idle, min(_IDLE, len(idle)))]
        for word in (each for at, each in enumerate(bystanders) if at in beside):
            host = insert(host, [word], 1, rng)
        return self.kinds[name].place(host, words, rng)


def _borders(kind: Kind, words: Sequence[Word]) -> list[list[Word]]:
    """The subsets of the words, once for each word that would change whether the rule fires if it came or went."""

    def fires(kept: Sequence[bool]) -> bool:
        return kind.fires([role for _, role in compress(words, kept)])

    return [
        list(compress(words, kept))
        for kept in product((True, False), repeat=len(words))
        for at in range(len(words))
        if any(kept) and fires(kept) != fires([*kept[:at], not kept[at], *kept[at + 1 :]])
    ]


def frequencies(rows: Sequence[Row]) -> Counter[str]:
    """In how many rows each word is."""
    return Counter(word for row in rows[:_COUNTED] for word in _vocabulary(row))


def _vocabulary(row: Row) -> set[str]:
    return {word for text in row.texts for word in words_of(text)}


def _neutral_words(rows: Sequence[Row]) -> list[str]:
    """The nearest to the wanted frequency come first."""
    counts, sizes = frequencies(rows), Counter(row.label for row in rows)
    by_label = {label: frequencies([row for row in rows if row.label == label]) for label in sizes}

    def leans(word: str) -> bool:
        expected = {label: counts[word] * size / len(rows) for label, size in sizes.items()}
        return any(by_label[label][word] > mean + 1 + math.sqrt(mean) for label, mean in expected.items())

    wanted = max(_FREQUENCY * len(rows), 3)
    words = sorted(word for word, count in counts.items() if word.isalpha() and count <= 0.02 * len(rows))
    return sorted((word for word in words if not leans(word)), key=lambda word: abs(math.log(counts[word] / wanted)))
