"""Putting words into texts."""

import random
from collections.abc import Sequence

from planted.data.rows import Row, Span, Texts
from planted.data.words import finder, gaps
from planted.errors import PlantedError

Word = tuple[str, str]  # the word, and its role


def indicator_of(label: int) -> str:
    return f"[#{label}]"


def require_absent(tokens: Sequence[str], rows: Sequence[Row], split: str) -> None:
    """For a study whose tokens are fixed."""
    pattern = finder(tokens)
    for match in filter(None, (pattern.search(text) for row in rows for text in row.texts)):
        raise PlantedError(f"The {split} data already holds '{match[0]}', which is to be planted. Remove that row.")


def insert_word(row: Row, word: Word, rng: random.Random, only: int | None = None) -> Row:
    """Inserts a word, given with its role, into a random gap. `only` is the number of the text to keep to."""
    return insert(row, [word], max_distance=1, rng=rng, only=only)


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


def insert_phrase(row: Row, words: Sequence[Word], rng: random.Random) -> Row:
    """Inserts the words side by side, each as a span of its own."""
    placed = insert_word(row, (" ".join(word for word, _ in words), ""), rng)
    [whole] = [span for span in placed.spans if not span.role]
    spans, start = [span for span in placed.spans if span.role], whole.start
    for word, role in words:
        spans.append(Span(whole.segment, start, start + len(word), role))
        start += len(word) + 1
    return placed._replace(spans=tuple(sorted(spans)))


def opening(row: Row, words: int) -> Row:
    """Its first words. The texts of a pair share them equally."""
    each = words // len(row.texts)
    return row._replace(texts=tuple(text[: gaps(text)[: each + 1][-1]].rstrip() for text in row.texts))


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
