"""The interaction study's tables of scores. A relation that is not verified gets none."""

from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from planted.annotations.rationales import covered
from planted.config.schema import Config
from planted.metrics.grouping import Rows
from planted.metrics.intervals import Estimate, estimate_columns, estimate_derived
from planted.metrics.tables import COUNT, TEXT, accuracy_rows, as_tables, long_form, pooled_and_single
from planted.metrics.verification import verifications_by_kind
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.interactions.annotators import annotator_agreement
from planted.studies.interactions.records import ExtractedPairs, MaskingResult, extracted_pairs_in, masking_results_in
from planted.studies.interactions.runs import InteractionRun
from planted.studies.interactions.spanex import relations_by_example

Runs = list[InteractionRun[Artifact]]

_SCHEMAS = {
    "interactions": long_form(top=COUNT, relation=TEXT, level=TEXT, label=TEXT, agreement=COUNT),
    "annotators": long_form(level=TEXT),
}
_UNVERIFIED_ADVICE = "The truth table holds on too few texts. Raise the model's 'max_epochs'."
_MIN_OVERLAP = 0.5  # the intersection over union at which a span counts as the planted one

_MASKING_METRICS = (
    "words",
    "comprehensiveness",
    "sufficiency",
    "post_hoc_accuracy",
    "overlap_precision",
    "overlap_recall",
    "highlight_precision",
    "highlight_recall",
)
# A normalised metric is divided by the number of words that were masked to measure it.
_DIVISORS = {"comprehensiveness": "words", "sufficiency": "other_words", "post_hoc_accuracy": "other_words"}
# The sets of fields by which the masking results are broken down. The empty one gives the overall figures.
_METHOD_BREAKDOWNS = [(), ("label",)]
_SPANEX_BREAKDOWNS = [(), ("relation",), ("level",), ("label",), ("agreement",), ("relation", "level", "label")]


class TopPairScores(NamedTuple):
    """Whether a method's best pair is right in one example. The fields are named like the metrics."""

    precision: bool  # it is the planted relation
    touches: bool  # it shares a word with each of the relation's spans
    mistaken: bool  # it is the additive pair


def score(config: Config, runs: Runs) -> dict[str, pa.Table]:
    """Returns the tables of the methods' scores, the annotators' agreement and the verifications, by name."""
    score_rows = []
    verification_rows = []
    for (dataset, shortcut, model), seed_runs in group_by(runs, attrgetter("dataset", "shortcut", "model")).items():
        if shortcut is None:
            rows = _real_pair_rows(seed_runs)
        else:
            verification_rows += _verification_rows(seed_runs)
            rows = _planted_rows(seed_runs)
        for row in rows:
            score_rows.append({"dataset": dataset, "model": model, **row})
    tables = {"interactions": score_rows, "annotators": _annotator_rows(runs), "verification": verification_rows}
    return as_tables(tables, _SCHEMAS)


def top_pair_scores(extracted: ExtractedPairs) -> TopPairScores:
    """Compares a method's best pair with the planted spans, at the width that the method claims.

    To count as a planted pair, each side must share half of its union with the planted span, as one word of it does.
    """
    if not extracted.spans:
        return TopPairScores(precision=False, touches=False, mistaken=False)
    relation_overlap = _top_pair_overlap(extracted, "pair")
    additive_overlap = _top_pair_overlap(extracted, "additive")
    return TopPairScores(
        precision=relation_overlap >= _MIN_OVERLAP,
        touches=relation_overlap > 0,
        mistaken=additive_overlap >= _MIN_OVERLAP,
    )


def _top_pair_overlap(extracted: ExtractedPairs, role: str) -> float:
    """Returns the intersection over union of the best pair and a role's words, in whichever text it is smaller."""
    word_count = len(extracted.roles)
    first_start, first_end, second_start, second_end = extracted.spans[0]
    claimed = covered([(first_start, first_end), (second_start, second_end)], word_count)
    planted = np.array(extracted.roles) == role
    in_first_text = np.arange(word_count) < extracted.first_words
    overlaps = []
    for in_text in (in_first_text, ~in_first_text):
        intersection = (claimed & planted & in_text).sum()
        union = ((claimed | planted) & in_text).sum()
        overlaps.append(intersection / union)
    return float(min(overlaps))


def _verification_rows(runs: Runs) -> Rows:
    """Returns a row of the verification table for each run and kind of relation."""
    rows = []
    for run in runs:
        assert run.verification is not None
        for verification in verifications_by_kind(run.verification, _UNVERIFIED_ADVICE):
            rows.append(verification.of_run(run).row())
    return rows


def _planted_rows(runs: Runs) -> Iterator[dict[str, Any]]:
    """Yields each method's scores on each kind of planted relation, over all seeds and for each seed."""
    for (kind, method), extracted_by_seed in _extracted_by_kind_and_method(runs).items():
        values_by_seed = {seed: _example_values(examples) for seed, examples in extracted_by_seed.items()}
        for seed, seed_values in pooled_and_single(values_by_seed):
            for column, metric in enumerate([*TopPairScores._fields, "passes"]):
                metric_values = [values[:, [column]] for values in seed_values]
                is_share = metric != "passes"
                [estimate] = estimate_columns(metric_values, is_share)
                yield {"shortcut": kind, "seed": seed, "method": method, "metric": metric, **estimate._asdict()}


def _extracted_by_kind_and_method(runs: Runs) -> dict[tuple[str, str], dict[int, list[ExtractedPairs]]]:
    """Reads the runs' extracted pairs, and groups them by kind of relation and method, and within that by seed."""
    groups: dict[tuple[str, str], dict[int, list[ExtractedPairs]]] = {}
    for run in runs:
        assert run.verification is not None
        kind_of_example = run.verification.table(["kind"])["kind"].to_pylist()
        for artifact in run.interactions:
            for extracted in extracted_pairs_in(artifact.table()):
                kind = kind_of_example[extracted.example_id]
                by_seed = groups.setdefault((kind, extracted.method), {})
                by_seed.setdefault(run.seed, []).append(extracted)
    return groups


def _example_values(examples: list[ExtractedPairs]) -> np.ndarray:
    """Returns an (example, metric) array of the `TopPairScores`, followed by the number of passes."""
    return np.array([[*top_pair_scores(extracted), extracted.passes] for extracted in examples], dtype=float)


def _real_pair_rows(runs: Runs) -> Iterator[dict[str, Any]]:
    """Yields the model's accuracy and each method's masking scores on real pairs, over all seeds and for each seed."""
    predictions_by_seed = {}
    results_by_seed = {}
    for run in runs:
        assert run.predictions is not None
        assert run.perturbed is not None
        predictions_by_seed[run.seed] = run.predictions.table()
        results_by_seed[run.seed] = masking_results_in(run.perturbed.table())
    yield from accuracy_rows(predictions_by_seed)

    for seed, seed_results in pooled_and_single(results_by_seed):
        results: list[MaskingResult] = []
        for results_of_one_seed in seed_results:
            results += results_of_one_seed
        for (method, top), method_results in group_by(results, attrgetter("method", "top")).items():
            breakdowns = _SPANEX_BREAKDOWNS if method in ("human", "automatic") else _METHOD_BREAKDOWNS
            for fields in breakdowns:
                for row in _breakdown_rows(method_results, fields):
                    yield {"seed": seed, "method": method, "top": top, **row}


def _breakdown_rows(results: list[MaskingResult], fields: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """Yields the masking metrics of each group of results that have the same values in these fields."""
    groups: dict[tuple[Any, ...], list[MaskingResult]] = {}
    for result in results:
        # People's relations were masked twice: as a whole, and split by agreement. A breakdown uses one of the two.
        is_split_by_agreement = result.agreement is not None
        if is_split_by_agreement == ("agreement" in fields):
            values = tuple(getattr(result, field) for field in fields)
            groups.setdefault(values, []).append(result)
    for values, group in groups.items():
        keys = dict(zip(fields, values, strict=True))
        for metric, estimate in _masking_estimates(group).items():
            yield {**keys, "metric": metric, **estimate._asdict()}


def _masking_estimates(results: list[MaskingResult]) -> dict[str, Estimate]:
    """Estimates the mean over these explanations of each plain and normalised metric that they have."""
    values_by_metric = {metric: _field_values(results, metric) for metric in _MASKING_METRICS}
    for metric, divisor in _DIVISORS.items():
        masked_words = _field_values(results, divisor)
        masked_words[masked_words == 0] = np.nan
        values_by_metric[f"{metric}_normalised"] = values_by_metric[metric] / masked_words

    _, example_indices = np.unique([result.example_id for result in results], return_inverse=True)
    estimates = {}
    for metric, values in values_by_metric.items():
        estimate = _clustered_mean(values, example_indices)
        if estimate is not None:
            estimates[metric] = estimate
    return estimates


def _field_values(results: list[MaskingResult], field: str) -> np.ndarray:
    """Returns one field of each result, with NaN in place of None."""
    return np.array([getattr(result, field) for result in results], dtype=float)


def _clustered_mean(values: np.ndarray, example_indices: np.ndarray) -> Estimate | None:
    """Estimates the mean of the values that are not NaN. The bootstrap resamples those of one example together."""
    sums = np.bincount(example_indices, weights=np.nan_to_num(values))
    counts = np.bincount(example_indices, weights=~np.isnan(values))
    sums_and_counts = np.column_stack([sums, counts])[counts > 0]
    return estimate_derived(sums_and_counts, lambda means: means[:, 0] / means[:, 1])


def _annotator_rows(runs: Runs) -> Rows:
    """Returns the rows of the table of annotators' agreement, for each data set that has SpanEx's relations."""
    spanex_by_dataset = {run.dataset: run.examples for run in runs if run.human}
    rows = []
    for dataset, corpus in spanex_by_dataset.items():
        for agreement in annotator_agreement(relations_by_example(corpus)):
            keys = {"dataset": dataset, "method": agreement.matching, "level": agreement.level}
            rows.append({**keys, "metric": agreement.metric, **agreement.estimate._asdict()})
    return rows
