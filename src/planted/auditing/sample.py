"""The user's rows as an audit uses them: counted by their place in the file, and split for search and test."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from planted.config.auditing import Auditing
from planted.cues.cue import Cue
from planted.cues.lexicon import words_of
from planted.data.rows import Row, Texts
from planted.errors import PlantedError
from planted.store.files import Record

FEWEST_TEXTS = 20
_MOST_ROWS, _MOST_CHARACTERS = 50_000, 16_000_000  # that are counted
_MOST_SEARCHED, _MOST_SEARCHED_CHARACTERS = 10_000, 3_500_000


def counted_rows(rows: dict[int, Row], seed: int) -> dict[int, Row]:
    """Returns the rows under their places in the file: all of them or, of a very large file, a random sample."""
    places = list(rows)
    random.Random(seed).shuffle(places)
    size = _fitting([rows[place] for place in places[:_MOST_ROWS]], _MOST_CHARACTERS)
    return {place: rows[place] for place in sorted(places[:size])}


def _fitting(rows: Sequence[Row], characters: int) -> int:
    """Returns how many of the first rows fit into so many characters, but at least a few."""
    lengths = np.cumsum([sum(map(len, row.texts)) for row in rows])
    return max(int(np.searchsorted(lengths, characters, side="right")), min(len(rows), FEWEST_TEXTS))


class Sample:
    """`rows` are in the file's order. `search` and `test` are the numbers of different texts among them, shuffled.

    `labels` is (row, label), with NaN where a row has none. A quantity has a column for high and one for low values.
    """

    def __init__(self, rows: dict[int, Row], corpus: Record, options: Auditing) -> None:
        """`corpus` is the data's summary. Where there is no search, all texts are for the tests."""
        self.corpus = corpus
        self.places = np.array(list(rows))
        self.rows = list(rows.values())
        self.problem = corpus["problem"]
        self.label_names, self.labels = _label_table(self.rows, list(corpus["labels"]), self.problem)
        first_numbers: dict[Texts, int] = {}
        for number, row in enumerate(self.rows):
            first_numbers.setdefault(row.texts, number)
        if len(first_numbers) < FEWEST_TEXTS:
            raise PlantedError(
                f"The data has {len(first_numbers)} different texts. An audit needs at least {FEWEST_TEXTS}."
            )
        distinct = [first_numbers[texts] for texts in sorted(first_numbers)]  # the file's order plays no part
        random.Random(options.seed).shuffle(distinct)
        self.unused = max(len(distinct) - 2 * options.examples, 0) if options.examples else 0
        distinct = distinct[: len(distinct) - self.unused]
        half = self.at(distinct[: min(len(distinct) // 2, _MOST_SEARCHED)])
        self.search = np.array(distinct[: _fitting(half, _MOST_SEARCHED_CHARACTERS)])
        self.test = np.array(distinct if options.only else distinct[len(self.search) :])
        self._by_word: defaultdict[str, list[int]] = defaultdict(list)
        for number, row in enumerate(self.rows):
            for word in set().union(*map(words_of, row.texts)):
                self._by_word[word].append(number)
        self._holders: dict[Cue, np.ndarray] = {}

    @property
    def is_paired(self) -> bool:
        return len(self.rows[0].texts) > 1

    @property
    def segments(self) -> list[int | None]:
        """Lists the `segment` of a cue for each text of a row."""
        return [0, 1] if self.is_paired else [None]

    def at(self, numbers: Sequence[int] | np.ndarray) -> list[Row]:
        return [self.rows[number] for number in numbers]

    def label_of(self, row: Row) -> str | None:
        """Names a row's label: its class, its first label of several, or whether its quantity is high or low."""
        if row.label is not None:
            return self.label_names[row.label]
        if row.values is None:
            return None
        if self.problem == "regression":
            is_high = row.values[0] > self._median_value
            return self.label_names[0 if is_high else len(row.values)]
        return self.label_names[int(np.argmax(row.values))] if any(row.values) else "no label"

    @cached_property
    def _median_value(self) -> float:
        return float(np.nanmedian(self.labels[:, 0]))

    def holders(self, cue: Cue) -> np.ndarray:
        """Says for each row whether it holds the cue."""
        if cue not in self._holders:
            holds = np.zeros(len(self.rows), dtype=bool)
            for number in self._possible_holders(cue):
                holds[number] = cue.holds(self.rows[number].texts)
            self._holders[cue] = holds
        return self._holders[cue]

    def holders_among(self, cue: Cue, numbers: np.ndarray) -> np.ndarray:
        """Returns those of the row numbers that hold the cue, in their order."""
        return numbers[self.holders(cue)[numbers]]

    def _possible_holders(self, cue: Cue) -> Sequence[int] | set[int]:
        if cue.keywords is None:
            return range(len(self.rows))
        return set().union(*(self._by_word.get(word, ()) for word in cue.keywords))


def _label_table(rows: Sequence[Row], names: list[str], problem: str) -> tuple[list[str], np.ndarray]:
    """Returns the names of the label table's columns, and the table."""
    table = np.full((len(rows), len(names)), np.nan)
    for number, row in enumerate(rows):
        if row.label is not None:
            table[number] = np.arange(len(names)) == row.label
        elif row.values is not None:
            table[number] = row.values
    if problem == "regression" and names:
        return [f"high {name}" for name in names] + [f"low {name}" for name in names], np.hstack([table, -table])
    return names, table
