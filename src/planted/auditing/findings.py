"""An audit's findings: candidates from one half of the corpus, tested on the other."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from planted.auditing.interventions import CueTester
from planted.data.rows import Row
from planted.data.words import word_spans
from planted.metrics.ranking import by_word
from planted.models.classifier import Classifier
from planted.progress import Progress

_RATES = [
    f"{test}_{arm}{end}"
    for test in ("removal", "insertion")
    for arm in ("flip", "control")
    for end in ("", "_low", "_high")
]
_WORDS = pa.list_(pa.string())
_EXAMPLE = pa.struct(
    {"change": pa.string(), "text": pa.string(), "words": _WORDS, "before": pa.string(), "after": pa.string()}
)
SCHEMA = pa.schema(
    {"rank": pa.int64(), "words": _WORDS, "label": pa.string(), "score": pa.float64()}
    | dict.fromkeys(["support", "occurrences", "removal_n", "insertion_n"], pa.int64())
    | dict.fromkeys([*_RATES, "label_agreement"], pa.float64())
    | {"examples": pa.list_(_EXAMPLE)}
)
MAX_WORDS, MAX_PAIRS = 30, 15
_TOP_FOR_WORDS, _TOP_FOR_PAIRS = 2, 4  # a word carries a prediction when it is among this many at the top
_MIN_CARRIED = 3


def findings(
    model: Classifier,
    attributions: pa.Table,
    rows: Sequence[Row],
    labels: Sequence[str],
    accepted: Collection[str],
    trials: int,
    seed: int,
) -> list[dict[str, Any]]:
    candidates = gather((row for batch in attributions.to_batches(500) for row in batch.to_pylist()), set(accepted))
    suspects = {*accepted, *(candidate.words[0] for candidate in candidates if len(candidate.words) == 1)}
    tester = CueTester(model, rows, suspects, trials, seed)
    classes = _model_classes(labels, model.labels)
    progress = Progress("candidates", len(candidates))
    found = []
    for candidate in candidates:
        row = {"words": list(candidate.words), "label": model.labels[candidate.label], **tester.test(candidate)}
        given = [tester.examples[index].row.label for index in tester.holding(candidate.words)]
        if classes and (agreeing := [classes[label] == candidate.label for label in given if label is not None]):
            row["label_agreement"] = float(np.mean(agreeing))
        found.append(row)
        progress.advance(1)
    found.sort(key=lambda row: (-row["score"], -row["support"]))
    return [{"rank": rank, **row} for rank, row in enumerate(found, start=1)]


def _model_classes(labels: Sequence[str], known: Sequence[str]) -> list[int] | None:
    """The model's class for each of the data's labels, by name or else by number. None if they do not all match."""
    for names in [name.casefold() for name in known], [str(number) for number in range(len(known))]:
        if all(label.casefold() in names for label in labels):
            return [names.index(label.casefold()) for label in labels]
    return None


class Candidate(NamedTuple):
    words: tuple[str, ...]  # in lower case; a pair in its usual order
    label: int
    carried: int  # the predictions that it carried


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
