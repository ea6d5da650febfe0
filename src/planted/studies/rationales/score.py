"""The study's tables and, with human rationales, its predictions in ERASER's format."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from planted.annotations.rationales import Instance, to_instances
from planted.config.schema import Config
from planted.metrics.grouping import Rows
from planted.metrics.intervals import Estimate, estimate_columns, estimate_derived, over_seeds
from planted.metrics.tables import TEXT, accuracy_rows, as_tables, lead_over_guessing, long_form, pooled_and_single
from planted.metrics.verification import Verification, verifications_by_kind
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.rationales.export import gold_files, results_files
from planted.studies.rationales.measures import (
    AGREEMENT,
    FAITHFULNESS,
    agreement_terms,
    faithfulness,
    has_sentence_evidence,
)
from planted.studies.rationales.records import HumanRun, PerturbedExample, ValidityRun, read_perturbed
from planted.studies.rationales.validity import Explanations, gather_explanations, validity_rows

_SCHEMAS = {
    "rationales": long_form(perturbation=TEXT),
    "metric_validity": long_form(perturbation=TEXT, examples=TEXT, methods=TEXT),
}
_BATTERY_ADVICE = "The truth table holds on too few texts. Raise the battery's 'lessons'."


class _Condition(NamedTuple):
    """What the seeds that are pooled in the validity tables have in common. The fields are columns of these tables."""

    dataset: str
    shortcut: str | None
    model: str
    perturbation: str


def score(config: Config, runs: list[Any]) -> dict[str, pa.Table | dict[str, str]]:
    """Returns the study's tables by name and, under `eraser` and `eraser-gold`, the texts of the exported files.

    The runs are `ValidityRun`s if the config plants shortcuts, and otherwise `HumanRun`s.
    """
    exports: dict[str, str] = {}
    gold: dict[str, str] = {}
    if config.plants_shortcuts:
        tables = _validity_tables(runs)
    else:
        rows: Rows = []
        for seed_runs in group_by(runs, lambda run: (run.dataset, run.model)).values():
            instances = to_instances(seed_runs[0].corpus, "test", config.examples)
            rows.extend(_human_rows(seed_runs, instances, config.rationales.perturbation))
            for run in seed_runs:
                exports |= results_files(run, instances)
                gold |= gold_files(run, instances)
        tables = {"rationales": rows}
    return as_tables(tables, _SCHEMAS) | {"eraser": exports, "eraser-gold": gold}


def _validity_tables(runs: list[ValidityRun[Artifact]]) -> dict[str, Rows]:
    """Returns the runs' verifications, each method's faithfulness, and each faithfulness metric's validity."""
    verification_rows = []
    explanations: dict[_Condition, dict[int, Explanations]] = defaultdict(dict)  # by condition, and then by seed
    fillers: dict[_Condition, str] = {}
    for run in runs:
        for verification in _verifications(run):
            verification_rows.append(verification.of_run(run).row())
        for condition, perturbed in _verified_examples(run).items():
            explanations[condition][run.seed] = gather_explanations(perturbed)
            fillers.setdefault(condition, run.perturbed.record["fillers"][condition.perturbation])

    method_rows = []
    metric_rows = []
    for condition, explanations_by_seed in explanations.items():
        for seed, sample in pooled_and_single(explanations_by_seed):
            keys = condition._asdict() | {"seed": seed}
            for row in validity_rows(sample, fillers[condition]):
                metric_rows.append(keys | row)
            for row in _method_rows(sample):
                method_rows.append(keys | row)
    return {"verification": verification_rows, "rationales": method_rows, "metric_validity": metric_rows}


def _is_battery(run: ValidityRun[Artifact]) -> bool:
    """Returns whether the run's model was taught several kinds of rule at once."""
    return "kinds" in run.verification.record


def _verifications(run: ValidityRun[Artifact]) -> list[Verification]:
    """Returns the verification of each rule that was planted in the run's model."""
    if _is_battery(run):
        return verifications_by_kind(run.verification, _BATTERY_ADVICE)
    row = run.verification.table().to_pylist()[0]
    return [Verification.from_row(row)]


def _verified_examples(run: ValidityRun[Artifact]) -> dict[_Condition, list[PerturbedExample]]:
    """Returns the run's perturbed examples by kind of rule and perturbation, or none if its one rule is unverified.

    A battery's examples all count, since only the texts on which it verified are explained.
    """
    kind_of_example = None
    if _is_battery(run):
        kind_of_example = run.verification.table(["kind"])["kind"].to_pylist()
    elif not _verifications(run)[0].verified:
        return {}

    def condition_of(example: PerturbedExample) -> _Condition:
        shortcut = kind_of_example[example.example_id] if kind_of_example else run.shortcut
        return _Condition(run.dataset, shortcut, run.model, example.perturbation)

    return group_by(read_perturbed(run.perturbed), condition_of)


def _method_rows(by_seed: list[Explanations]) -> Iterator[dict[str, Any]]:
    """Yields each method's mean of each faithfulness metric, and its precision on the planted words."""
    for column, method in enumerate(by_seed[0].methods):
        metric_values = [explanations.faithfulness[:, column] for explanations in by_seed]
        estimates = dict(zip(FAITHFULNESS, estimate_columns(metric_values), strict=True))
        precisions = [explanations.precision[:, [column]] for explanations in by_seed]
        [estimates["precision"]] = estimate_columns(precisions, shares=True)
        for metric, estimate in estimates.items():
            yield {"method": method, "metric": metric, **estimate._asdict()}


def _human_rows(
    runs: list[HumanRun[Artifact]], instances: list[Instance], perturbation: str
) -> Iterator[dict[str, Any]]:
    """Yields one model's accuracy and each method's agreement and faithfulness, from the runs of its seeds."""
    keys = {"dataset": runs[0].dataset, "model": runs[0].model}
    predictions = {run.seed: run.predictions.table() for run in runs}
    for row in accuracy_rows(predictions):
        yield keys | row
    for seed, tables in pooled_and_single(predictions):
        yield keys | {"seed": seed, "metric": "lead_over_guessing", **lead_over_guessing(tables)._asdict()}

    has_rationale = np.array([instance.has_rationale() for instance in instances])
    terms_by_seed = {run.seed: _example_terms(run, instances) for run in runs}
    for seed, sample in pooled_and_single(terms_by_seed):
        for method, metric in sample[0]:
            by_seed = [terms[method, metric] for terms in sample]
            estimate = _estimate(metric, by_seed, has_rationale)
            if estimate:
                yield {
                    **keys,
                    "seed": seed,
                    "method": method,
                    "perturbation": None if metric in AGREEMENT else perturbation,
                    "metric": metric,
                    **estimate._asdict(),
                }


def _example_terms(run: HumanRun[Artifact], instances: list[Instance]) -> dict[tuple[str, str], np.ndarray]:
    """Returns an array with a row for each example, for each (method, metric).

    A row holds the terms of an agreement metric, or the value of a faithfulness metric.
    """
    with_sentences = has_sentence_evidence(instances)
    examples_by_method = group_by(read_perturbed(run.perturbed), lambda example: example.method)
    rows = defaultdict(list)
    for method, examples in examples_by_method.items():
        for example in examples:
            terms = agreement_terms(example, instances[example.example_id], with_sentences)
            measured = faithfulness(example)._asdict()
            terms |= {metric: value for metric, value in measured.items() if not np.isnan(value)}
            for metric, value in terms.items():
                rows[method, metric].append(value)
    return {key: np.array(values) for key, values in rows.items()}


def _estimate(metric: str, terms_by_seed: list[np.ndarray], has_rationale: np.ndarray) -> Estimate | None:
    """Returns a metric with its interval, from each seed's array with a row for each example.

    All seeds see the same examples, so pooling takes each example's mean over the seeds. An example without a
    rationale counts for faithfulness alone.
    """
    if metric in AGREEMENT:
        terms_by_seed = [terms[has_rationale[: len(terms)]] for terms in terms_by_seed]
    metric_from_means = AGREEMENT.get(metric, lambda means: means)
    pooled = estimate_derived(np.mean(terms_by_seed, axis=0), metric_from_means)
    return over_seeds(pooled, terms_by_seed, metric_from_means)
