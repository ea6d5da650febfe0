"""From a perturbed example to its faithfulness, and to its agreement with the human rationale."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from planted.annotations.rationales import Document, Instance, covered, runs_of
from planted.studies.rationales import agreement
from planted.studies.rationales.records import PerturbedExample


class Faithfulness(NamedTuple):
    """An explanation's faithfulness metrics. Lower is better for the two forms of sufficiency."""

    comprehensiveness: float
    comprehensiveness_aopc: float
    sufficiency: float
    sufficiency_aopc: float
    dds: float


FAITHFULNESS = Faithfulness._fields


class ScoredDocument(NamedTuple):
    """A document, with a method's explanation of its words."""

    document: Document
    word_scores: np.ndarray
    in_hard_rationale: np.ndarray

    def sentence_scores(self) -> np.ndarray:
        """Returns the mean score of each sentence's words. A sum would rank the sentences by length."""
        lengths = self.document.sentences
        sentence_of_word = np.repeat(np.arange(len(lengths)), lengths)
        totals = np.bincount(sentence_of_word, weights=self.word_scores, minlength=len(lengths))
        return totals / np.maximum(lengths, 1)


def scored_documents(example: PerturbedExample, instance: Instance) -> Iterator[ScoredDocument]:
    """Yields each of the instance's documents with its part of the example's explanation."""
    scores = np.array(example.scores)
    in_hard_rationale = np.array(example.top)
    start = 0
    for document in instance.documents:
        end = start + len(document.words)
        yield ScoredDocument(document, scores[start:end], in_hard_rationale[start:end])
        start = end


def faithfulness(example: PerturbedExample) -> Faithfulness:
    """Returns the metrics that follow from how far the predicted class's probability falls under perturbation."""
    intact = example.intact[example.target]
    # The first entry is for the hard rationale, and the others are for the AOPC shares.
    drops_without = intact - np.array(example.without)[:, example.target]
    drops_alone = intact - np.array(example.alone)[:, example.target]
    return Faithfulness(
        comprehensiveness=drops_without[0],
        comprehensiveness_aopc=drops_without[1:].mean(),
        sufficiency=drops_alone[0],
        sufficiency_aopc=drops_alone[1:].mean(),
        dds=np.nan if example.dds is None else example.dds,
    )


def has_sentence_evidence(instances: list[Instance]) -> bool:
    """Returns whether sentences can be scored: all evidence names its sentences, and some document has several."""
    has_several_sentences = False
    for instance in instances:
        for document in instance.documents:
            if document.evidence and not document.evidence_sentences:
                return False
            if len(document.sentences) > 1:
                has_several_sentences = True
    return has_several_sentences


def agreement_terms(example: PerturbedExample, instance: Instance, with_sentences: bool) -> dict[str, np.ndarray]:
    """Returns, for each agreement metric, the terms from whose means `AGREEMENT` computes that metric.

    The terms are added up over the example's documents, so that the bootstrap resamples these together.
    """
    totals: dict[str, np.ndarray] = {}
    for scored in scored_documents(example, instance):
        for metric, terms in _terms_of_document(scored, with_sentences).items():
            totals[metric] = totals.get(metric, 0) + terms
    return totals


def _terms_of_document(scored: ScoredDocument, with_sentences: bool) -> dict[str, np.ndarray]:
    """Returns one document's terms of each agreement metric."""
    document = scored.document
    marked_words = covered(document.evidence, len(document.words))
    terms = {
        "auprc": _value_and_count(agreement.auprc, scored.word_scores, marked_words),
        "average_precision": _value_and_count(agreement.average_precision, scored.word_scores, marked_words),
    }
    if with_sentences:
        scores = scored.sentence_scores()
        marked_sentences = covered(document.evidence_sentences, len(document.sentences))
        terms["sentence_auprc"] = _value_and_count(agreement.auprc, scores, marked_sentences)
        terms["sentence_average_precision"] = _value_and_count(agreement.average_precision, scores, marked_sentences)

    predicted_spans = runs_of(scored.in_hard_rationale)
    gold_spans = [(start, end) for start, end in document.evidence]  # Parquet gives lists, and sets need tuples
    [terms["token_f1"]] = agreement.document_terms([agreement.token_counts(predicted_spans, gold_spans)])
    [terms["iou_f1"]] = agreement.document_terms([agreement.iou_counts(predicted_spans, gold_spans)])
    return terms


def _value_and_count(
    metric: Callable[[np.ndarray, np.ndarray], float], scores: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Returns a document's [value, 1] for a ranking metric, or [0, 0] if it is unmarked or the metric is undefined."""
    value = metric(scores, truth) if truth.any() else np.nan
    if np.isnan(value):
        return np.array([0, 0])
    return np.array([value, 1])


def _mean_over_documents(means: np.ndarray) -> np.ndarray:
    """Returns a ranking metric from rows of [mean summed value, mean number of documents] over the examples."""
    values, document_counts = means.T
    return values / document_counts


# How each metric follows from (sample, term) means of the examples' `agreement_terms`.
AGREEMENT: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "auprc": _mean_over_documents,
    "average_precision": _mean_over_documents,
    "token_f1": lambda means: agreement.macro_averages(means).f1,
    "iou_f1": lambda means: agreement.iou_macro_averages(means).f1,
    "sentence_auprc": _mean_over_documents,
    "sentence_average_precision": _mean_over_documents,
}
