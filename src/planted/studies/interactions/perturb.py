"""Masking each explanation's words, and all but them: extracted pairs, people's, and the baselines."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.annotations.rationales import covered
from planted.methods.passes import Task, masked_passes
from planted.models.batcher import probabilities
from planted.models.encoding import Example
from planted.studies.interactions.extract import word_places
from planted.studies.interactions.methods.words import word_counts
from planted.studies.interactions.spanex import Relation

TOPS = (1, 3, 5)
_DRAWS = 5  # of each baseline, for each example
_REALS = ("comprehensiveness", "sufficiency", "post_hoc_accuracy", "overlap_precision", "overlap_recall")
SCHEMA = pa.schema(
    dict.fromkeys(("example_id", "top", "annotator", "agreement", "words", "other_words"), pa.int64())
    | dict.fromkeys(("method", "relation", "level", "label"), pa.string())
    | dict.fromkeys(_REALS, pa.float64())
)

Explanation = tuple[dict[str, Any], np.ndarray]  # its keys, and its (pair, 4) spans of words
Span = tuple[int, int]

# The probabilities of 1, 2, 3, ...: of the words in a premise chunk, in a hypothesis chunk, and of the number of pairs.
_TABLES: dict[str, tuple[list[float], ...]] = {
    "snli": ([81, 6, 5, 4, 1, 1, 2], [67, 16, 4, 4, 3, 2, 2, 2], [57, 30, 10, 3]),
    "fever": ([86, 7, 2, 1.5, 1.5, 2], [84, 4, 3, 3, 2, 1, 1, 1, 1], [84, 14, 1, 1]),
}


def masked(
    task: Task, extracted: pa.Table, relations: dict[int, list[Relation]], labels: list[str]
) -> list[dict[str, Any]]:
    """The rows of a task of one example."""
    half = "fever" if "supports" in map(str.casefold, labels) else "snli"
    human = in_words(task.examples[0], relations.get(task.ids[0], []))
    pairs = extracted.filter(pc.field("example_id") == task.ids[0]).to_pylist()
    explanations = [*_extracted(task, pairs, half), *_human(task, human, half)]
    return [row | {"label": labels[task.examples[0].row.label or 0]} for row in _rows(task, explanations, human)]


def losses(examples: list[Example], relations: dict[int, list[Relation]]) -> dict[str, int]:
    given = [(example, relations.get(index, [])) for index, example in enumerate(examples)]
    lost = sum(len(marked) - len(in_words(example, marked)) for example, marked in given)
    return {"lost_relations": lost, "truncated": sum(example.truncated for example in examples)}


def in_words(example: Example, relations: list[Relation]) -> dict[Relation, list[int]]:
    """A word is in a span if it lies wholly inside. A relation is lost if a span of it holds no word, or is cut."""
    segments, starts, ends = word_places(example).T
    # "man" takes in "man's", which is one word here and two for SpanEx.
    words = (example.row.texts[side][start:end] for side, start, end in zip(segments, starts, ends, strict=True))
    stems = starts + [len(re.split(r"(?<=\w)(?:n?['\u2019])", word)[0]) for word in words]
    found = {}
    for relation in relations:
        spans: list[int] = []
        for side, (start, end) in enumerate(np.reshape(relation.characters, (2, 2))):
            inside = np.flatnonzero((segments == side) & (starts >= start) & (stems <= end)).tolist()
            cut = example.truncated and example.row.texts[side][ends[segments == side].max() : end].strip()
            if start < end and (cut or not inside):
                break
            spans += (inside[0], inside[-1] + 1) if inside else (0, 0)
        else:
            found[relation] = spans
    return found


def _extracted(task: Task, rows: list[dict[str, Any]], half: str) -> Iterator[Explanation]:
    sizes, rng = word_counts(task.examples[0]), task.rng(0, "phrases")
    for top in TOPS:
        for row in rows:
            yield {"method": row["method"], "top": top}, np.array(row["spans"][:top], dtype=int).reshape(-1, 4)
        for _ in range(_DRAWS):
            yield {"method": "random-phrase", "top": top}, phrase_pairs(sizes, half, rng, top)


def _human(task: Task, human: dict[Relation, list[int]], half: str) -> Iterator[Explanation]:
    """An annotator's relations of one type and level are masked together: all of them, and then by agreement."""
    groups = defaultdict(list)
    for relation, spans in human.items():
        alike = {each.annotator for each in human if each._replace(annotator=relation.annotator) == relation}
        for agreement in (None,) if relation.automatic else (None, len(alike)):
            groups[
                "automatic" if relation.automatic else "human",
                relation.annotator,
                relation.relation,
                relation.level,
                agreement,
            ].append(spans)
    for key, pairs in groups.items():
        yield dict(zip(("method", "annotator", "relation", "level", "agreement"), key, strict=True)), np.array(pairs)
    marked = [each for each, spans in human.items() if not each.automatic and spans[3]]
    first = min((each.annotator for each in marked), default=None)
    kept = sorted({(human[each][2], human[each][3]) for each in marked if each.annotator == first})
    sizes, rng = word_counts(task.examples[0]), task.rng(0, "human phrases")
    for _ in range(_DRAWS if human else 0):
        yield {"method": "random-phrase"}, phrase_pairs(sizes, half, rng)
        if kept:
            yield {"method": "part-phrase"}, phrase_pairs(sizes, half, rng, kept=kept)


def _rows(task: Task, explanations: list[Explanation], human: dict[Relation, list[int]]) -> Iterator[dict[str, Any]]:
    [example], target = task.examples, task.targets[0]
    size = sum(word_counts(example))
    chosen = np.array([covered(spans.reshape(-1, 2).tolist(), size) for _, spans in explanations])
    [logits] = masked_passes(task, [np.vstack([~chosen, chosen])[:, example.words[~example.special]]], task.model.blank)
    intact, (without, alone) = probabilities(task.logits[0])[target], np.split(probabilities(logits), 2)
    gold = _cells([spans for relation, spans in human.items() if not relation.automatic], size)
    for at, (keys, spans) in enumerate(explanations):
        row = keys | {"example_id": task.ids[0], "words": chosen[at].sum(), "other_words": size - chosen[at].sum()}
        row |= {"comprehensiveness": intact - without[at, target], "sufficiency": intact - alone[at, target]}
        row["post_hoc_accuracy"] = float(alone[at].argmax() == target)
        if gold.any() and "top" in keys:
            cells = _cells(spans.tolist(), size)
            hits = (cells & gold).sum()
            row |= {"overlap_precision": hits / max(cells.sum(), 1), "overlap_recall": hits / gold.sum()}
        yield row


def _cells(pairs: list[list[int]], size: int) -> np.ndarray:
    """The pairs of words that span pairs link. A wide span links many, and so gains nothing by its width."""
    cells = np.zeros((size, size), dtype=bool)
    for start, end, other_start, other_end in pairs:
        cells[start:end, other_start:other_end] = True
    return cells


def phrase_pairs(
    sizes: tuple[int, int],
    half: str,
    rng: np.random.Generator,
    count: int | None = None,
    kept: list[Span] | None = None,
) -> np.ndarray:
    """(pair, 4) spans. Random Phrase or, with the hypothesis spans `kept` from people, Part Phrase."""
    lengths = [1 + int(rng.choice(len(weights), p=np.array(weights) / sum(weights))) for weights in _TABLES[half]]
    sides = [
        [(start, min(start + length, end)) for start in range(begin, end, length)]
        for begin, end, length in zip((0, sizes[0]), (sizes[0], sum(sizes)), lengths, strict=False)
    ]
    pairs = np.array([[*first, *second] for first, second in product(sides[0], kept or sides[1])])
    return rng.permutation(pairs)[: count or lengths[2]]
