"""Planting a shortcut in real texts."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice

from planted.config.parts import Shortcut
from planted.data.rows import Row, Span, Texts
from planted.data.words import finder, gaps
from planted.errors import PlantedError

CONTEXT = "[#c]"
PLACEBO = "[#p]"
PLACEBO_SHARE = 0.5
PROBE_WORDS = 40

Word = tuple[str, str]  # the word, and its role


def indicator_of(label: int) -> str:
    return f"[#{label}]"


class Rule:
    """A shortcut's tokens, and the labels that they set."""

    def __init__(self, shortcut: Shortcut, labels: Sequence[str]) -> None:
        self.shortcut = shortcut
        self.classes = len(labels)
        context = [CONTEXT] if shortcut.kind == "token_in_context" else []
        usual = [indicator_of(label) for label in range(self.classes)] + context
        self.tokens = shortcut.tokens or usual
        if len(self.tokens) != len(usual):
            raise PlantedError(
                f"Shortcut '{shortcut.name}' lists {len(self.tokens)} tokens but needs {len(usual)}: one for each of "
                f"the labels {', '.join(labels)}, in that order{', then the context token' if context else ''}."
            )
        self.new_tokens = (self.tokens if shortcut.vocabulary == "new" else []) + [PLACEBO] * shortcut.placebo

    def words(self, label: int, rng: random.Random) -> list[Word]:
        """What to insert, in reading order, to set this label."""
        indicator = self.tokens[label]
        if self.shortcut.kind == "single_token":
            return [(indicator, "indicator")]
        if self.shortcut.kind == "token_in_context":
            return rng.sample([(indicator, "indicator"), (self.tokens[-1], "context")], 2)
        other = (label + rng.randrange(1, self.classes)) % self.classes
        return [(indicator, "first"), (self.tokens[other], "second")]

    def can_host(self, rows: Sequence[Row], split: str) -> list[bool]:
        """Which rows are free of the rule's tokens. A token that is meant to be new must not occur at all."""
        pattern = finder({*self.tokens, *self.new_tokens})
        new = finder(self.new_tokens) if self.new_tokens else None
        free = [not any(map(pattern.search, row.texts)) for row in rows]
        for text in (text for row, is_free in zip(rows, free, strict=True) if not is_free for text in row.texts):
            if new and (match := new.search(text)):
                raise PlantedError(
                    f"The {split} data already holds '{match[0]}', which shortcut '{self.shortcut.name}' plants as a "
                    f"new token: {text[max(match.start() - 40, 0) : match.end() + 40]!r}. Give the shortcut other "
                    "'tokens', or set 'vocabulary: existing' to plant ordinary words."
                )
        if not any(free):
            raise PlantedError(f"Every {split} text holds a word of shortcut '{self.shortcut.name}'. Use rarer words.")
        return free


def require_absent(tokens: Sequence[str], rows: Sequence[Row], split: str) -> None:
    """For a study whose tokens are fixed."""
    pattern = finder(tokens)
    for match in filter(None, (pattern.search(text) for row in rows for text in row.texts)):
        raise PlantedError(f"The {split} data already holds '{match[0]}', which is to be planted. Remove that row.")


def usual_plantings(rows: int) -> int:
    return enough_epochs(150_000, rows, 1, 60)


def enough_epochs(rows_wanted: int, rows: int, least: int, most: int) -> int:
    return min(max(math.ceil(rows_wanted / rows), least), most)


def insert(row: Row, words: Sequence[Word], max_distance: int, rng: random.Random, only: int | None = None) -> Row:
    """Inserts one word or two, in the given order, uniformly over all placements within the distance cap.

    `only` is the number of the text to keep to.
    """
    starts = [gaps(text) if only in (None, segment) else [] for segment, text in enumerate(row.texts)]
    # A planted word is never split: gaps inside one are left out.
    for span in row.spans:
        starts[span.segment] = [at for at in starts[span.segment] if not span.start < at < span.end]
    count = sum(map(len, starts))
    chosen = [rng.randrange(count)] if len(words) == 1 else _two_gaps(count, max_distance, rng)
    texts, spans = row.texts, row.spans
    for gap, word in reversed(list(zip(chosen, words, strict=True))):  # from the end, so that earlier offsets hold
        segment = int(gap >= len(starts[0]))
        texts, spans = _insert_at(texts, spans, segment, starts[segment][gap - segment * len(starts[0])], word)
    return row._replace(texts=texts, spans=tuple(sorted(spans)))


def _two_gaps(count: int, max_distance: int, rng: random.Random) -> list[int]:
    """Two words in the same gap are at distance 1."""
    while True:
        first = rng.randrange(count)
        second = first + rng.randrange(min(max_distance, count))
        if second < count:
            return [first, second]


def _insert_at(
    texts: Texts, spans: tuple[Span, ...], segment: int, at: int, word: Word
) -> tuple[Texts, tuple[Span, ...]]:
    (token, role), before, after = word, texts[segment][:at], texts[segment][at:]
    lead = " " if before and not before[-1].isspace() else ""
    added = lead + token + (" " if after and not after[0].isspace() else "")
    moved = [
        span._replace(start=span.start + len(added), end=span.end + len(added))
        if span.segment == segment and span.start >= at
        else span
        for span in spans
    ]
    new = Span(segment, at + len(lead), at + len(lead) + len(token), role)
    return (*texts[:segment], before + added + after, *texts[segment + 1 :]), (*moved, new)


def synthetic(hosts: Sequence[Row], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Endless synthetic examples. Labels take turns, so any first part is balanced. Hosts take turns too."""
    made = 0
    while True:
        for host in rng.sample(hosts, len(hosts)):
            label = made % rule.classes
            made += 1
            planted = insert(host, rule.words(label, rng), rule.shortcut.max_distance, rng)
            yield planted._replace(label=label, synthetic=True)


def with_placebo(row: Row, rng: random.Random) -> Row:
    return insert(row, [(PLACEBO, "placebo")], 1, rng)


def placebo_probes(hosts: Sequence[Row], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """Synthetic examples with the placebo, on the hosts' first words.

    A model that cut a long text would keep the placebo and the rule's tokens, and so mostly put one at each end.
    """

    def opening(text: str, words: int) -> str:
        return text[: gaps(text)[: words + 1][-1]].rstrip()

    short = [
        row._replace(texts=tuple(opening(text, PROBE_WORDS // len(row.texts)) for text in row.texts)) for row in hosts
    ]
    return (with_placebo(row, rng) for row in synthetic(short, rule, rng))


def synthetic_share(shortcut: Shortcut, rows: Sequence[Row]) -> float:
    """Order takes long to learn in long texts, and as many passes over the real rows would overfit them."""
    if shortcut.share or shortcut.kind != "ordered_pair":
        return shortcut.share or 1.0
    sample = rows[:5000]
    words = sum(len(gaps(text)) - 1 for row in sample for text in row.texts) / len(sample)
    return 3.0 if words > 40 else 1.0


def mixed(rows: Sequence[Row], free: Sequence[bool], rule: Rule, rng: random.Random) -> Iterator[Row]:
    """One planting of the training data: every real row, some with a decoy, then the synthetic examples."""
    shortcut = rule.shortcut

    def real() -> Iterator[Row]:
        for row, is_free in zip(rows, free, strict=True):
            if is_free and shortcut.kind != "single_token" and rng.random() < shortcut.decoys:
                token, _ = rng.choice(rule.words(rng.randrange(rule.classes), rng))
                row = insert(row, [(token, "decoy")], 1, rng)
            yield row

    hosts = [row for row, is_free in zip(rows, free, strict=True) if is_free]
    for part in real(), islice(synthetic(hosts, rule, rng), math.ceil(synthetic_share(shortcut, rows) * len(rows))):
        for row in part:
            yield with_placebo(row, rng) if shortcut.placebo and rng.random() < PLACEBO_SHARE else row
