"""An audit's candidates, and their tests by removal and insertion, each against a control."""

import math
import random
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from planted.data.rows import Row
from planted.data.words import word_spans
from planted.metrics.intervals import Estimate, difference_of_shares, share_of
from planted.metrics.ranking import by_word
from planted.models.batcher import predict
from planted.models.classifier import Classifier
from planted.models.encoding import Example
from planted.shortcuts.cues import insert

_CONTROL_POOL = 40
_PAIR_DISTANCE = 10  # in words
_SHOWN = 2

Outcome = tuple[np.ndarray, np.ndarray, list[dict[str, Any]]]  # the flips, those of the controls, and examples
MAX_WORDS, MAX_PAIRS = 30, 15
_TOP_FOR_WORDS, _TOP_FOR_PAIRS = 2, 4  # a word carries a prediction when it is among this many at the top
_MIN_CARRIED = 3


class Candidate(NamedTuple):
    words: tuple[str, ...]  # in lower case; a pair in its usual order
    label: int
    carried: int  # the predictions that it carried


class CueTester:
    """The test half, with the model's predictions on it."""

    def __init__(
        self, model: Classifier, rows: Sequence[Row], suspects: Collection[str], trials: int, seed: int
    ) -> None:
        self.model, self.trials, self.seed = model, trials, seed
        # Texts are cut to what the model reads, or an inserted cue would bring another passage into view.
        read = [_as_read(example) for example in model.encoder.encode(rows) if not example.special.all()]
        self.examples = model.encoder.encode(read)
        self.predicted = self._predict(self.examples)
        self.words: list[list[str]] = []
        self.holders: defaultdict[str, set[int]] = defaultdict(set)
        self.spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for index, example in enumerate(self.examples):
            spelt = spell_words(example.row.texts, example.words, example.segments, example.offsets)
            self.words.append([word.lower() for word in spelt])
            for word in spelt:
                self.holders[word.lower()].add(index)
                self.spellings[word.lower()][word] += 1
        self.suspects = set(suspects)
        self.vocabulary = sorted(self.holders)

    def holding(self, words: Sequence[str]) -> list[int]:
        return sorted(set.intersection(*(self.holders[word] for word in words)))

    def test(self, candidate: Candidate) -> dict[str, Any]:
        """A pair must do more than either of its words, or any word beside a strong one would pass as a pair."""
        rng = random.Random(f"{self.seed} {candidate.words} {candidate.label}")
        holders = self.holding(candidate.words)
        support = [index for index in holders if self.predicted[index] == candidate.label]
        others = [
            index
            for index in np.flatnonzero(self.predicted != candidate.label).tolist()
            if not any(index in self.holders[word] for word in candidate.words)
        ]
        row: dict[str, Any] = {"occurrences": len(holders), "support": len(support), "score": 0.0, "examples": []}
        for name, trial, pool in ("removal", self._removal, support), ("insertion", self._insertion, others):
            chosen = rng.sample(pool, min(len(pool), self.trials))
            row[f"{name}_n"] = len(chosen)
            if chosen:
                flips, controls, shown = trial(candidate, chosen, rng)
                effect = difference_of_shares(flips, controls)
                row |= _columns(f"{name}_flip", share_of(flips)) | _columns(f"{name}_control", share_of(controls))
                row["score"] += max(effect.low, 0) / 2
                row["examples"] += [{"change": name, **each} for each in shown[:_SHOWN]]
        return row

    def _removal(self, candidate: Candidate, chosen: list[int], rng: random.Random) -> Outcome:
        """Of a pair, the word whose removal flips less is the one reported."""
        outcomes = {word: self._predict([self._without(index, word) for index in chosen]) for word in candidate.words}
        word = min(outcomes, key=lambda word: np.mean(outcomes[word] != candidate.label))
        stand_ins = [self._nearest(word, set(self.words[index]) - set(candidate.words), 1) for index in chosen]
        controls = self._predict(
            [self._without(index, *others) for index, others in zip(chosen, stand_ins, strict=True)]
        )
        flips = outcomes[word] != candidate.label
        shown = [
            self._shown(self.examples[chosen[at]].row, chosen[at], outcomes[word][at], word)
            for at in np.flatnonzero(flips)
        ]
        return flips, controls != candidate.label, shown

    def _insertion(self, candidate: Candidate, chosen: list[int], rng: random.Random) -> Outcome:
        """Controls go to the same places in the same texts. A pair's keep one of its words: the one that flips more."""
        places = [rng.random() for _ in chosen]

        def inserted(cues: Sequence[Sequence[str]]) -> tuple[list[Row], np.ndarray]:
            rows = [
                insert(
                    self.examples[index].row,
                    [(self._usual(word), "indicator") for word in cue],
                    _PAIR_DISTANCE,
                    random.Random(place),
                )
                for index, cue, place in zip(chosen, cues, places, strict=True)
            ]
            return rows, self._predict(self.model.encoder.encode(rows)) == candidate.label

        rows, flips = inserted([candidate.words] * len(chosen))
        controls = []
        for word in candidate.words:
            pool = self._nearest(word, self.vocabulary, _CONTROL_POOL) or ["the"]
            cues = [[rng.choice(pool) if part == word else part for part in candidate.words] for _ in chosen]
            controls.append(inserted(cues)[1])
        shown = [self._shown(rows[at], chosen[at], candidate.label, *candidate.words) for at in np.flatnonzero(flips)]
        return flips, max(controls, key=lambda flags: flags.mean()), shown

    def _nearest(self, word: str, among: Collection[str], count: int) -> list[str]:
        """The words nearest to `word` in frequency. Other candidates come last, since they may be cues themselves."""
        level = math.log(len(self.holders[word]) + 1)
        others = [other for other in among if other != word]
        others.sort(key=lambda other: (abs(math.log(len(self.holders[other]) + 1) - level), self._shuffled(other)))
        return ([other for other in others if other not in self.suspects] or others)[:count]

    def _shuffled(self, word: str) -> int:
        """Breaks ties in frequency by something that has nothing to do with the word's meaning or spelling."""
        return zlib.crc32(f"{self.seed} {word}".encode())

    def _usual(self, word: str) -> str:
        return self.spellings[word].most_common(1)[0][0] if self.spellings[word] else word

    def _without(self, index: int, *words: str) -> Example:
        """Erases every occurrence, unless that would leave the model no input at all."""
        example = self.examples[index]
        keep = ~np.isin(example.words, [at for at, word in enumerate(self.words[index]) if word in words])
        return example.select(keep) if keep.any() else example

    def _predict(self, examples: Sequence[Example]) -> np.ndarray:
        return predict(self.model, examples).argmax(axis=1)

    def _shown(self, row: Row, index: int, after: int, *words: str) -> dict[str, Any]:
        labels = self.model.labels
        return {
            "text": " ‖ ".join(row.texts),
            "words": list(words),
            "before": labels[self.predicted[index]],
            "after": labels[after],
        }


def _as_read(example: Example) -> Row:
    if not example.truncated:
        return example.row
    kept = [example.offsets[~example.special & (example.segments == segment)] for segment in (0, 1)]
    texts = (
        text[span.min() : span.max()] if len(span) else text
        for text, span in zip(example.row.texts, kept, strict=False)
    )
    return example.row._replace(texts=tuple(texts))


def _columns(name: str, found: Estimate) -> dict[str, float]:
    return {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}


def spell_words(texts: Sequence[str], words: np.ndarray, segments: np.ndarray, offsets: np.ndarray) -> list[str]:
    """Each word as the text spells it. A token such as `...` or `[#0]` holds several words, and is kept whole."""
    spans = [np.array(word_spans(text)) for text in texts]
    spelt = []
    for word in np.unique(words[words >= 0]):
        tokens = np.flatnonzero(words == word)
        segment = segments[tokens[0]]
        start, end = spans[segment][np.searchsorted(spans[segment][:-1, 1], offsets[tokens[0], 0], "right")]
        spelt.append(texts[segment][start : max(end, offsets[tokens[-1], 1])].strip())
    return spelt


def gather(rows: Iterable[dict[str, Any]], accepted: Collection[str]) -> list[Candidate]:
    """Ranks cues by the predictions that they carry, times the share of their occurrences in which they do so."""
    holders: defaultdict[str, set[int]] = defaultdict(set)
    orders: defaultdict[tuple[frozenset[str], int], Counter[tuple[str, ...]]] = defaultdict(Counter)
    for number, row in enumerate(rows):
        ids = np.array([-1 if word is None else word for word in row["word_ids"]])
        texts = [text for text in (row["text"], row["text_pair"]) if text is not None]
        spelt = spell_words(texts, ids, np.array(row["segment_ids"]), np.array(row["offsets"]))
        words = [word.lower() for word in spelt]
        for word in words:
            holders[word].add(number)
        scores = by_word(np.array(row["scores"])[ids >= 0], ids[ids >= 0])
        places: dict[str, int] = {}  # each word at its best place, the highest score first
        for at in np.argsort(-scores, kind="stable").tolist():
            if words[at] not in accepted:
                places.setdefault(words[at], at)
        top = list(places)
        in_order = sorted(top[:_TOP_FOR_PAIRS], key=places.__getitem__)
        for cue in [*combinations(top[:_TOP_FOR_WORDS], 1), *combinations(in_order, 2)]:
            orders[frozenset(cue), row["predicted"]][cue] += 1

    def merit(candidate: Candidate) -> float:
        return candidate.carried**2 / len(set.intersection(*(holders[word] for word in candidate.words)))

    found = [Candidate(counts.most_common(1)[0][0], label, counts.total()) for (_, label), counts in orders.items()]
    ranked = sorted((candidate for candidate in found if candidate.carried >= _MIN_CARRIED), key=merit, reverse=True)
    singles, pairs = ([candidate for candidate in ranked if len(candidate.words) == size] for size in (1, 2))
    return singles[:MAX_WORDS] + pairs[:MAX_PAIRS]
