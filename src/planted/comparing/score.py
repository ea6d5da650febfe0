"""Scores the methods: precision and rank with intervals, and the comparison with the best. Only verified runs count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa

from planted.comparing.deletion_scores import deletion_results
from planted.comparing.kinds import KINDS
from planted.comparing.method_comparison import ExplainedSeed, MethodComparison
from planted.comparing.protocol_ranking import rank_methods
from planted.comparing.results import SCHEMAS, MethodScore, ModelResults, OpenedRun, TableRows
from planted.comparing.values import (
    COLUMNS,
    METRICS,
    PLACEBO_METRICS,
    MethodValues,
    ValuesByShortcut,
    common_examples,
    mean_costs,
    per_example,
)
from planted.comparing.verdict import chosen_method
from planted.config.battery import interim_sizes
from planted.config.schema import Config
from planted.config.verbs import Compare
from planted.metrics.intervals import estimate_columns
from planted.metrics.score_warnings import TOO_MANY, ScoreWarning, warnings_by_method
from planted.metrics.tables import as_tables, pooled_and_single
from planted.metrics.verification import Verification
from planted.store.runs import group_by


def score(config: Config | Compare, runs: Sequence[OpenedRun]) -> dict[str, pa.Table]:
    """Returns the tables `verification`, `shortcuts`, `ranking` and `costs`, a battery's `controls`, and for `compare`
    also `deletion`.
    """
    score_model = _score_battery if config.battery else _score_protocol
    runs_by_model = group_by(runs, lambda run: (run.dataset, run.model))
    tables: defaultdict[str, TableRows] = defaultdict(list)
    for key in sorted(runs_by_model):
        results = score_model(config, runs_by_model[key])
        for name, rows in results.table_rows().items():
            tables[name] += rows
    if not config.battery:
        del tables["controls"]
    if not isinstance(config, Compare):
        del tables["deletion"]
    return as_tables(tables, SCHEMAS)


def _score_battery(config: Config | Compare, runs: list[OpenedRun]) -> ModelResults:
    """Scores the seeds of one data set and model, each of which has learnt a battery."""
    seeds = [ExplainedSeed.of_run(run) for run in runs]
    comparison = MethodComparison(seeds, interim_sizes(config.examples, config.battery), config.margin, config.level)
    ranking = comparison.ranking()
    patches = isinstance(config, Compare) and config.patches
    verifications = []
    for run in runs:
        verifications += _battery_verifications(run, patches)
    return ModelResults(
        dataset=runs[0].dataset,
        model=runs[0].model,
        verifications=verifications,
        scores=method_scores(comparison.values_by_kind()),
        ranking=ranking,
        costs=comparison.costs(),
        controls=comparison.controls(chosen_method(ranking)),
        deletion=deletion_results([run.deletion.table() for run in runs if run.deletion]),
    )


def _battery_verifications(run: OpenedRun, patches: bool) -> list[Verification]:
    """Returns a verification for each kind of rule in a battery's run."""
    record = run.verification.record
    checkpoint = run.checkpoint.record
    seed_counts = len(run.verification.table(["kind"])) > 0
    verifications = []
    for kind, measured in record["kinds"].items():
        figures = {
            "epochs": len(checkpoint["training"]["epochs"]),
            **record["figures"],
            "follows": measured["follows"],
            "holds": measured["holds"],
            "words": ", ".join(checkpoint["battery"]["words"][kind]),
        }
        advice = []
        if not measured["verified"]:
            cure = "More 'lessons' may help" if KINDS[kind].sets_label else "That is usual for a confident model"
            advice.append(f"Its truth table holds on {measured['holds']:.0%} of the texts. {cure}.")
        elif not seed_counts:
            other_cure = ", or give `--plant weights`" if patches else " or the epochs"
            advice.append(f"Half or more of this seed's kinds failed. Raise the 'lessons'{other_cure}.")
        verifications.append(Verification.from_advice(figures, advice, kind).of_run(run))
    return verifications


def _score_protocol(config: Config | Compare, runs: list[OpenedRun]) -> ModelResults:
    """Scores the runs of one data set and model, each of which has learnt one shortcut."""
    verifications = []
    values: ValuesByShortcut = defaultdict(dict)
    worst_warnings: dict[str, ScoreWarning] = {}  # from each method's worst verified run
    for run in runs:
        [row] = run.verification.table().to_pylist()
        verification = Verification.from_row(row).of_run(run)
        verifications.append(verification)
        if not verification.verified:
            continue
        tables = [attribution.table() for attribution in run.attributions]
        run_values = per_example(tables, METRICS, config.level)
        if run.placebo_attributions:
            placebo_tables = [attribution.table(COLUMNS) for attribution in run.placebo_attributions]
            run_values |= per_example(placebo_tables, PLACEBO_METRICS, config.level)
        values[str(run.shortcut)][run.seed] = run_values
        for method, warning in warnings_by_method(tables).items():
            if method not in worst_warnings or warning.share >= worst_warnings[method].share:
                worst_warnings[method] = warning

    costs = mean_costs(_cost_tables(runs))
    unsound = {method for method, warning in worst_warnings.items() if warning.share > TOO_MANY}
    return ModelResults(
        dataset=runs[0].dataset,
        model=runs[0].model,
        verifications=verifications,
        scores=method_scores(values),
        ranking=rank_methods(values, costs, config.margin, unsound),
        costs=[cost.with_warning(worst_warnings.get(method)) for method, cost in costs.items()],
    )


def _cost_tables(runs: Sequence[OpenedRun]) -> Iterator[pa.Table]:
    """Yields the attribution tables of all runs, verified or not, one at a time."""
    for run in runs:
        for attribution in run.attributions:
            yield attribution.table()


def method_scores(values: ValuesByShortcut) -> list[MethodScore]:
    """Returns every metric of every method on every shortcut, for each seed and as a mean over the seeds.

    A method is scored on all of the examples that it has explained.
    """
    scores = []
    for shortcut, runs in values.items():
        for metric in METRICS | PLACEBO_METRICS:
            by_seed = {seed: run.get(metric, {}) for seed, run in runs.items()}
            for methods in _methods_with_equal_samples(by_seed):
                scores += _estimate(shortcut, metric, methods, by_seed)
    return scores


def _methods_with_equal_samples(by_seed: dict[int, MethodValues]) -> list[list[str]]:
    """Groups the methods that have the same seeds, and as many examples in each. A group is resampled together."""

    def sample_sizes(method: str) -> tuple[tuple[int, int], ...]:
        return tuple((seed, len(values[method])) for seed, values in by_seed.items() if method in values)

    methods = sorted(set().union(*by_seed.values()))
    return list(group_by(methods, sample_sizes).values())


def _estimate(shortcut: str, metric: str, methods: list[str], by_seed: dict[int, MethodValues]) -> list[MethodScore]:
    """Returns one metric's means and intervals for methods with equal samples: over all seeds, and then for each."""
    arrays = {}
    for number, values in by_seed.items():
        if methods[0] in values:
            arrays[number] = common_examples(values, methods)
    scores = []
    for seed, sample in pooled_and_single(arrays):
        estimates = estimate_columns(sample, shares=metric != "rank")
        for method, estimate in zip(methods, estimates, strict=True):
            scores.append(MethodScore(shortcut=shortcut, seed=seed, method=method, metric=metric, **estimate._asdict()))
    return scores
