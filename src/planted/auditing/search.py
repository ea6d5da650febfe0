"""Screening a corpus's words and phrases for cues. Nothing here is a finding until other texts have confirmed it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations, zip_longest
from typing import Any

import numpy as np

from planted.auditing.hosts import hosts_of
from planted.auditing.outcomes import Outcomes
from planted.config.auditing import FOUND
from planted.cues.edits import Terms
from planted.cues.lexicon import Lexicon, words_of
from planted.data.rows import first_of_each
from planted.data.words import word_spans
from planted.models.predictor import Predictor
from planted.models.subjects.decisions import Predictions

Gram = tuple[int, tuple[str, ...]]  # the segment, and neighbouring words

_LONGEST = 4
_ROUNDS = ((4, 4), (12, 3), (32, 3))  # the hosts of each round, and how many words there are for each that stays
_LAST = 64  # hosts
_ASSOCIATED, _PHRASES, _PAIRS, _KEPT = 20, 80, 15, 60
_TOP = 4  # a text's most salient words
_MORE = 0.15  # of predictions must a phrase or a pair flip than any of its parts
_MOSTLY = 0.8


class Search:
    def __init__(self, predictor: Predictor, outcomes: Outcomes, lexicon: Lexicon, seed: int) -> None:
        self._predictor, self._outcomes, self._lexicon = predictor, outcomes, lexicon
        self._hosts = hosts_of(predictor, lexicon.texts, f"search {seed}")
        self._holders: defaultdict[Gram, set[int]] = defaultdict(set)
        for at, texts in enumerate(lexicon.texts):
            for side, words in enumerate(map(words_of, texts)):
                for size in range(1, _LONGEST + 1):
                    for start in range(len(words) - size + 1):
                        self._holders[side, words[start : start + size]].add(at)
        self._phrases = sorted(gram for gram, rows in self._holders.items() if len(gram[1]) > 1 and len(rows) > 2)
        self.words = sorted(
            (gram for gram in self._holders if len(gram[1]) == 1), key=lambda gram: (-len(self._holders[gram]), gram)
        )
        self._strength = self._associations([*self.words, *self._phrases])
        lexicon.avoid([gram[1][0] for gram in self.words if self._strength[gram] > 3])

    def candidates(
        self, screen: int, accepted: Collection[str], listed: Collection[str], salient: Iterable[dict[str, Any]]
    ) -> list[Terms]:
        """Of the `screen` commonest words, the phrases that go with a prediction, and what leads the heat maps."""

        def allowed(grams: Iterable[Gram]) -> list[Gram]:
            return [gram for gram in grams if gram[1] not in tested and hidden.isdisjoint(gram[1])]

        hidden = {word for line in accepted if not line.startswith("family:") for word in words_of(line)}
        tested = set(map(words_of, listed))
        words = allowed(self.words)
        left = words[:screen]
        for hosts, ratio in _ROUNDS:
            if len(left) > _KEPT:
                shifts = self._tried(list(map(self._cue, left)), hosts, 0)[1]
                left = self._best(left, shifts - np.median(shifts, axis=0), max(len(left) // ratio, _KEPT))
        leaders, pairs = _leaders(salient, hidden)
        known = set(words)
        left += sorted(words, key=lambda gram: -self._strength[gram])[:_ASSOCIATED] + [g for g in leaders if g in known]
        phrases = self._whole(allowed(self._phrases))
        parts = [part for phrase in phrases for part in _parts(phrase)] + [gram for pair in pairs for gram in pair]
        grams = list(dict.fromkeys([*left, *phrases, *parts]))
        rates = self._tried(list(map(self._cue, grams)), _LAST, _LAST // 4)[0]
        flips = dict(
            zip(
                grams,
                rates - np.median(rates[[len(gram[1]) == 1 for gram in grams]], axis=0).clip(max=0.05),
                strict=True,
            )
        )
        phrases = [each for each in phrases if self._adds(each, flips)]
        inside = {part for each in phrases for part in _parts(each) if self._mostly_in(part, each)}
        grams = [gram for gram in dict.fromkeys([*left, *phrases]) if gram not in inside and flips[gram].max() > 0]
        chosen = self._best(grams, np.array([flips[gram] for gram in grams]), _KEPT) if grams else []
        self._lexicon.avoid([gram[1][0] for gram in chosen if len(gram[1]) == 1 and flips[gram].max() > _MORE])
        return [*map(self._cue, chosen), *self._joint(pairs, flips)]

    def _associations(self, grams: Sequence[Gram]) -> dict[Gram, float]:
        """The largest z statistic of the texts that hold each, against all texts."""
        predictions = self._hosts["long"].predictions
        values = (
            self._outcomes.margins(predictions)
            if self._outcomes.problem == "regression"
            else self._outcomes.has(predictions)
        )
        scaled = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
        return {
            gram: scaled[list(self._holders[gram])].sum(axis=0).max() / len(self._holders[gram]) ** 0.5
            for gram in grams
        }

    def _whole(self, phrases: list[Gram]) -> list[Gram]:
        """The most associated ones, but for those that merely hold a part that is far more so."""

        def merit(phrase: Gram) -> float:
            strongest = max(self._strength.get(part, 0) for part in _parts(phrase))
            return self._strength[phrase] * min(1, self._strength[phrase] / max(strongest, 1e-9)) ** 2

        return sorted(phrases, key=lambda phrase: -merit(phrase))[:_PHRASES]

    def _adds(self, phrase: Gram, flips: dict[Gram, np.ndarray]) -> bool:
        """A phrase counts if it does more than its parts, or if its strongest part hardly occurs without it."""
        outcome = flips[phrase].argmax()
        part = max(_parts(phrase), key=lambda part: flips[part][outcome])
        gain = flips[phrase][outcome] - flips[part][outcome]
        return bool(
            gain >= _MORE or (gain > -0.05 and len(self._holders[phrase]) > 9 and self._mostly_in(part, phrase))
        )

    def _mostly_in(self, part: Gram, phrase: Gram) -> bool:
        return len(self._holders[phrase]) >= _MOSTLY * len(self._holders[part])

    def _joint(self, pairs: list[tuple[Gram, Gram]], flips: dict[Gram, np.ndarray]) -> list[Terms]:
        found = []
        for pair in pairs:
            [first], [second] = (self._cue(gram).parts for gram in sorted(pair, key=lambda gram: -flips[gram].max()))
            side = first[0] if first[0] == second[0] and len(self._lexicon.texts[0]) > 1 else None
            cue = Terms(FOUND, f"{first[1]} + {second[1]}".lower(), side, (first, second))
            if (self._tried([cue], _LAST, _LAST // 4)[0][0] - np.maximum(*map(flips.__getitem__, pair))).max() >= _MORE:
                found.append(cue)
        return found

    def _cue(self, gram: Gram) -> Terms:
        side, words = gram
        term = self._lexicon.usual(words[0])
        if len(words) > 1:  # as a text spells it, with its spacing
            text = self._lexicon.texts[min(self._holders[gram])][side]
            at, spans = (
                next(at for at in range(len(text)) if words_of(text)[at : at + len(words)] == words),
                word_spans(text),
            )
            term = " ".join(text[spans[at][0] : spans[at + len(words) - 1][1]].split())
        return Terms.of(FOUND, term, side if len(self._lexicon.texts[0]) > 1 else None)

    def _tried(self, cues: Sequence[Terms], count: int, long: int) -> tuple[np.ndarray, np.ndarray]:
        """(cue, outcome): the share of predictions that flip, and how far they move, in hosts of every class."""
        chosen = [
            (hosts.texts[at], hosts.draws[at], hosts.predictions[at])
            for hosts, size in ((self._hosts["short"], count - long), (self._hosts["long"], long))
            for at in first_of_each(self._outcomes.groups(hosts.predictions).tolist(), size)
        ]
        texts, draws, rows = zip(*chosen, strict=True)
        edited = [cue.put(*host) for cue in cues for host in zip(texts, draws, strict=True)]
        before, after = Predictions.stack(rows * len(cues)), self._predictor(edited)
        eligible = self._outcomes.eligible(Predictions.stack(rows), kept=False)
        moved = np.nan_to_num(self._outcomes.margins(after) - self._outcomes.margins(before))  # no answer, no move
        flips, shifts = (
            (each.reshape(len(cues), *eligible.shape) * eligible).sum(axis=1) / eligible.sum(axis=0).clip(1)
            for each in (self._outcomes.reached(before, after, kept=False), moved)
        )
        return flips, shifts

    def _best(self, grams: list[Gram], effects: np.ndarray, count: int) -> list[Gram]:
        """Each outcome's strongest take turns with those that have the most texts at stake."""
        sizes = np.array([len(self._holders[gram]) for gram in grams])
        orders = [np.argsort(-each, kind="stable") for column in effects.T for each in (column * sizes, column)]
        return [grams[at] for at in dict.fromkeys(at for turn in zip_longest(*orders) for at in turn)][:count]


def _parts(phrase: Gram) -> list[Gram]:
    side, words = phrase
    return [
        (side, words[start:end]) for start, end in combinations(range(len(words) + 1), 2) if end - start < len(words)
    ]


def _leaders(salient: Iterable[dict[str, Any]], hidden: Collection[str]) -> tuple[list[Gram], list[tuple[Gram, Gram]]]:
    """The words and pairs that most often lead the heat maps, from attribution rows by word."""
    words, pairs = Counter[Gram](), Counter[tuple[Gram, Gram]]()
    for row in salient:
        ranked = sorted(zip(row["scores"], row["segment_ids"], row["tokens"], strict=True), reverse=True)
        grams = ((side, words_of(word)) for score, side, word in ranked if score > 0 and word.lower() not in hidden)
        top = [gram for gram in dict.fromkeys(grams) if len(gram[1]) == 1][:_TOP]
        words.update(top[:2])
        pairs.update(pair for pair in combinations(sorted(top), 2) if pair[0][1] != pair[1][1])
    return [gram for gram, _ in words.most_common(_ASSOCIATED)], [
        pair for pair, n in pairs.most_common(_PAIRS) if n > 2
    ]
