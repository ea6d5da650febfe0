"""Scoring explanations of real sentence pairs by masking their words, and by masking all other words.

The explanations are the methods' best pairs, the pairs that SpanEx marks, and random baselines for both.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from planted.annotations.rationales import covered
from planted.methods.passes import Task, masked_passes
from planted.models.batcher import probabilities
from planted.studies.interactions.alignment import AlignedRelations, align_relations
from planted.studies.interactions.methods.words import word_counts
from planted.studies.interactions.phrases import PhraseSizes, WordSpan, phrase_pairs, phrase_sizes_for
from planted.studies.interactions.records import MaskingResult
from planted.studies.interactions.spanex import Relation

TOPS = (1, 3, 5)  # how many of a method's best pairs are masked at once
_BASELINE_DRAWS = 5  # for each example


@dataclass(frozen=True)
class Explanation:
    """Span pairs whose words are masked together. `MaskingResult` describes the fields that say where they are from."""

    method: str
    spans: np.ndarray  # (pair, 4), in words
    top: int | None = None
    annotator: int | None = None
    relation: str | None = None
    level: str | None = None
    agreement: int | None = None


class _RelationGroup(NamedTuple):
    """What the SpanEx relations that are masked together have in common."""

    method: str
    annotator: int
    relation: str
    level: str
    agreement: int | None


def mask_explanations(
    task: Task,
    extracted: pa.Table,
    relations: dict[int, list[Relation]],
    labels: list[str],
    highlighted: np.ndarray | None = None,
) -> list[MaskingResult]:
    """Returns the result of masking each explanation of a task's one example.

    `extracted` has the methods' pairs for all examples, and `relations` has SpanEx's, by example. `highlighted` says
    for each word whether people marked it.
    """
    [example] = task.examples
    [example_id] = task.ids
    sizes = phrase_sizes_for(labels)
    aligned = align_relations(example, relations.get(example_id, []))
    method_pairs = extracted.filter(pc.field("example_id") == example_id)

    explanations = _method_explanations(task, method_pairs, sizes)
    if aligned:
        explanations += _spanex_explanations(aligned)
        explanations += _spanex_baselines(task, aligned, sizes)
    human_pairs = [spans for relation, spans in aligned.items() if not relation.automatic]
    return _masking_results(task, explanations, human_pairs, highlighted, labels[example.row.label or 0])


def _method_explanations(task: Task, method_pairs: pa.Table, sizes: PhraseSizes) -> list[Explanation]:
    """Returns each method's best 1, 3 and 5 pairs, and draws of Random Phrase with as many pairs."""
    counts = word_counts(task.examples[0])
    rng = task.rng(0, "phrases")
    methods = method_pairs["method"].to_pylist()
    ranked_spans = method_pairs["spans"].to_pylist()
    explanations = []
    for top in TOPS:
        for method, spans in zip(methods, ranked_spans, strict=True):
            best_spans = np.array(spans[:top], dtype=int).reshape(-1, 4)
            explanations.append(Explanation(method, best_spans, top))
        for _ in range(_BASELINE_DRAWS):
            explanations.append(Explanation("random-phrase", phrase_pairs(counts, sizes, rng, top), top))
    return explanations


def _spanex_explanations(aligned: AlignedRelations) -> list[Explanation]:
    """Returns one explanation for each annotator's relations of one type and level.

    Relations that people marked appear a second time, grouped also by how many annotators agree on them.
    """
    groups: dict[_RelationGroup, list[list[int]]] = {}
    for relation, spans in aligned.items():
        method = "automatic" if relation.automatic else "human"
        group = _RelationGroup(method, relation.annotator, relation.relation, relation.level, agreement=None)
        groups.setdefault(group, []).append(spans)
        if not relation.automatic:
            group_by_agreement = group._replace(agreement=_count_agreeing(relation, aligned))
            groups.setdefault(group_by_agreement, []).append(spans)
    return [Explanation(spans=np.array(pairs), **group._asdict()) for group, pairs in groups.items()]


def _count_agreeing(relation: Relation, aligned: AlignedRelations) -> int:
    """Returns how many annotators, its own included, marked a relation's spans with the same type and level."""
    annotators = set()
    for other in aligned:
        if other._replace(annotator=relation.annotator) == relation:
            annotators.add(other.annotator)
    return len(annotators)


def _spanex_baselines(task: Task, aligned: AlignedRelations, sizes: PhraseSizes) -> list[Explanation]:
    """Returns draws of Random Phrase and, if people marked a span of the hypothesis, of Part Phrase."""
    counts = word_counts(task.examples[0])
    rng = task.rng(0, "human phrases")
    hypothesis_spans = _first_annotators_hypothesis_spans(aligned)
    explanations = []
    for _ in range(_BASELINE_DRAWS):
        explanations.append(Explanation("random-phrase", phrase_pairs(counts, sizes, rng)))
        if hypothesis_spans:
            spans = phrase_pairs(counts, sizes, rng, hypothesis_spans=hypothesis_spans)
            explanations.append(Explanation("part-phrase", spans))
    return explanations


def _first_annotators_hypothesis_spans(aligned: AlignedRelations) -> list[WordSpan]:
    """Returns the distinct hypothesis spans, in order, of the lowest-numbered annotator who marked any."""
    spans_by_annotator: dict[int, set[WordSpan]] = {}
    for relation, (_, _, start, end) in aligned.items():
        if not relation.automatic and start < end:
            spans_by_annotator.setdefault(relation.annotator, set()).add((start, end))
    if not spans_by_annotator:
        return []
    first_annotator = min(spans_by_annotator)
    return sorted(spans_by_annotator[first_annotator])


def _masking_results(
    task: Task,
    explanations: list[Explanation],
    human_pairs: list[list[int]],
    highlighted: np.ndarray | None,
    label: str,
) -> list[MaskingResult]:
    """Runs the model without each explanation's words and with only those, and returns the metrics of each."""
    [example] = task.examples
    predicted = task.targets[0]
    word_count = sum(word_counts(example))
    word_masks = np.zeros((len(explanations), word_count), dtype=bool)
    for index, explanation in enumerate(explanations):
        word_masks[index] = covered(explanation.spans.reshape(-1, 2).tolist(), word_count)

    token_masks = np.vstack([~word_masks, word_masks])[:, example.words[~example.special]]
    [logits] = masked_passes(task, [token_masks], task.model.blank)
    without_words, with_only_words = np.split(probabilities(logits), 2)
    intact = probabilities(task.logits[0])[predicted]
    human_links = _linked_words(human_pairs, word_count)

    results = []
    for index, explanation in enumerate(explanations):
        words = int(word_masks[index].sum())
        overlap_precision, overlap_recall = _overlap_with_people(explanation, human_links)
        highlight_precision, highlight_recall = _precision_and_recall(word_masks[index], highlighted)
        result = MaskingResult(
            example_id=task.ids[0],
            label=label,
            method=explanation.method,
            top=explanation.top,
            annotator=explanation.annotator,
            relation=explanation.relation,
            level=explanation.level,
            agreement=explanation.agreement,
            words=words,
            other_words=word_count - words,
            comprehensiveness=float(intact - without_words[index, predicted]),
            sufficiency=float(intact - with_only_words[index, predicted]),
            post_hoc_accuracy=float(with_only_words[index].argmax() == predicted),
            overlap_precision=overlap_precision,
            overlap_recall=overlap_recall,
            highlight_precision=highlight_precision,
            highlight_recall=highlight_recall,
        )
        results.append(result)
    return results


def _overlap_with_people(explanation: Explanation, human_links: np.ndarray) -> tuple[float | None, float | None]:
    """Returns the precision and recall of the word pairs that an explanation links, against those that people link.

    Both are None if people linked no words, or if the explanation is no method's top pairs, nor their baseline.
    """
    if explanation.top is None or not human_links.any():
        return None, None
    links = _linked_words(explanation.spans.tolist(), len(human_links))
    return _precision_and_recall(links, human_links)


def _precision_and_recall(named: np.ndarray, marked: np.ndarray | None) -> tuple[float | None, float | None]:
    """Returns the precision and recall of a mask against what people marked, or None if they marked nothing."""
    if marked is None or not marked.any():
        return None, None
    hits = (named & marked).sum()
    return float(hits / max(named.sum(), 1)), float(hits / marked.sum())


def _linked_words(pairs: list[list[int]], word_count: int) -> np.ndarray:
    """Returns a (word, word) mask of the word pairs that these span pairs link.

    A wide span links many, and so gains nothing by its width.
    """
    links = np.zeros((word_count, word_count), dtype=bool)
    for first_start, first_end, second_start, second_end in pairs:
        links[first_start:first_end, second_start:second_end] = True
    return links
