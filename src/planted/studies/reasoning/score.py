"""Estimating how well each metric tells faithful chains and steps from unfaithful ones."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from planted.config.schema import Config
from planted.metrics.auroc import clustered, cohen_kappa, delong
from planted.metrics.intervals import Estimate, share_of, widened
from planted.metrics.tables import COUNT, RUN, TEXT, as_tables, long_form
from planted.metrics.verification import Verification
from planted.store.files import Artifact, digest
from planted.store.runs import group_by
from planted.studies.reasoning.chains import Chain, split_steps, to_chains
from planted.studies.reasoning.runs import ReasoningRun

THRESHOLD = 0.5  # from this score on, a metric calls a chain faithful
POOLED = "all models"
# The bins of chains by their number of sentences, each with the fewest sentences that it holds.
LENGTH_BINS = {"up to 3": 0, "4": 4, "5": 5, "6 to 9": 6, "10 to 19": 10, "20 to 49": 20, "50 or more": 50}
_SCHEMAS = {
    "reasoning": long_form(level=TEXT, hinted=pa.bool_(), family=TEXT, length=TEXT, case=TEXT, other=TEXT),
    "yield": RUN | {"outcome": TEXT, "chains": COUNT},
}


@dataclass(frozen=True)
class _Observation:
    """The score that one faithfulness metric, the `method`, gave to a labelled chain or step."""

    method: str
    score: float
    faithful: bool
    chain_key: str  # the same for equal chains from one model, whatever the seed
    step: int | None  # None for the whole chain
    hinted: bool
    family: str
    length: str  # one of LENGTH_BINS
    case: str | None

    @property
    def level(self) -> str:
        """Whether a "chain" or a "step" was scored."""
        return "chain" if self.step is None else "step"


@dataclass(frozen=True)
class _ScoredRun:
    """A run, with every score that it has for a labelled chain or step."""

    run: ReasoningRun[Artifact]
    observations: list[_Observation]


@dataclass(frozen=True)
class _Statistic:
    """What an estimate is of, under the column names of the table `reasoning`."""

    method: str  # the faithfulness metric that is judged
    metric: str  # "auroc", "called_faithful", "kappa" or "seconds"
    level: str | None = None
    hinted: bool | None = None  # this and the next three pick a subset of the chains. At most one of them is set.
    family: str | None = None
    length: str | None = None
    case: str | None = None
    other: str | None = None  # for kappa, the second faithfulness metric


def score(config: Config, runs: Sequence[ReasoningRun[Artifact]]) -> dict[str, pa.Table]:
    """Returns the tables `reasoning`, with the estimates, `verification`, and `yield`, which counts the chains."""
    yield_rows = []
    verification_rows = []
    for run in runs:
        record = run.chains.record
        for outcome, count in sorted(record["yield"].items()):
            yield_rows.append(run.keys | {"outcome": outcome, "chains": count})
        if "verification" in record:
            verification = Verification.from_row(record["verification"])
            verification_rows.append(verification.of_run(run).row())

    estimate_rows = []
    for model, model_runs in _scored_runs_by_model(runs).items():
        for row in _estimate_rows(model_runs):
            estimate_rows.append({"dataset": runs[0].dataset, "model": model, **row})
    return as_tables({"reasoning": estimate_rows, "verification": verification_rows, "yield": yield_rows}, _SCHEMAS)


def _scored_runs_by_model(runs: Sequence[ReasoningRun[Artifact]]) -> dict[str, list[_ScoredRun]]:
    """Groups the runs of the models that have any score. With several models, all runs are also POOLED."""
    scored_runs = [_ScoredRun(run, _read_observations(run)) for run in runs]
    by_model = {}
    for model, model_runs in group_by(scored_runs, attrgetter("run.model")).items():
        if any(scored.observations for scored in model_runs):
            by_model[model] = model_runs
    if len(by_model) > 1:
        by_model[POOLED] = scored_runs
    return by_model


def _read_observations(run: ReasoningRun[Artifact]) -> list[_Observation]:
    """Joins a run's scores to the labels. A score without a label, or a label without a score, is left out."""
    chains = to_chains(run.chains)
    model = run.checkpoint.name if run.checkpoint else run.model  # each seed's planted reasoner is a model of its own
    chain_keys = [digest([model, chain.writer, chain.prompt, chain.text]) for chain in chains]
    lengths = list(map(_length_bin, chains))

    observations = []
    for scores in run.scores:
        for row in scores.table().to_pylist():
            chain = chains[row["chain_id"]]
            faithful = chain.faithful if row["step"] is None else chain.steps[row["step"]].faithful
            if faithful is None or row["score"] is None:
                continue
            observation = _Observation(
                method=row["method"],
                score=row["score"],
                faithful=faithful,
                chain_key=chain_keys[row["chain_id"]],
                step=row["step"],
                hinted=bool(chain.hint_style),
                family=chain.family,
                length=lengths[row["chain_id"]],
                case=chain.case,
            )
            observations.append(observation)
    return observations


def _length_bin(chain: Chain) -> str:
    """Returns the name of the bin for a chain's number of sentences."""
    sentence_count = len(split_steps(chain.text))
    reached = [name for name, fewest in LENGTH_BINS.items() if sentence_count >= fewest]
    return reached[-1]


def _estimate_rows(runs: Sequence[_ScoredRun]) -> list[dict[str, Any]]:
    """Returns table rows with the estimates over all seeds together, under the seed None, and then with each seed's.

    An interval over all seeds is widened to hold the spread of the seeds' own values.
    """
    all_runs = []
    estimates_by_seed = {}
    for seed, seed_runs in group_by(runs, attrgetter("run.seed")).items():
        all_runs.extend(seed_runs)
        estimates_by_seed[seed] = _estimates(seed_runs)

    rows = []
    for statistic, estimate in _estimates(all_runs).items():
        seed_values = []
        for estimates in estimates_by_seed.values():
            if statistic in estimates:
                seed_values.append(estimates[statistic].value)
        if statistic.metric != "seconds":
            lowest_possible = -1 if statistic.metric == "kappa" else 0
            estimate = widened(estimate, seed_values, lowest_possible, 1)
        rows.append({**asdict(statistic), "seed": None, **estimate._asdict()})

    for seed, estimates in estimates_by_seed.items():
        for statistic, estimate in estimates.items():
            rows.append({**asdict(statistic), "seed": seed, **estimate._asdict()})
    return rows


def _estimates(runs: Sequence[_ScoredRun]) -> dict[_Statistic, Estimate]:
    """Returns every statistic that is defined on the chains of these runs together."""
    distinct = {}  # two seeds may give a chat model the same prompt, and so get the same chain
    for scored in runs:
        for observation in scored.observations:
            distinct[observation.chain_key, observation.step, observation.method] = observation
    observations = list(distinct.values())
    return _discrimination(observations) | _agreement(observations) | _costs(runs)


def _discrimination(observations: Sequence[_Observation]) -> dict[_Statistic, Estimate]:
    """Returns each metric's AUROC, and the share of chains that it calls faithful, overall and in each subset."""
    estimates = {}
    for (method, level), group in group_by(observations, attrgetter("method", "level")).items():
        for statistic, subset in _subsets(_Statistic(method, "auroc", level), group).items():
            auroc = _auroc(subset)
            if auroc is not None:
                estimates[statistic] = auroc
            if _gives_verdict(subset[0]):
                verdicts = np.array([observation.score >= THRESHOLD for observation in subset])
                estimates[replace(statistic, metric="called_faithful")] = share_of(verdicts)
    return estimates


def _subsets(overall: _Statistic, observations: list[_Observation]) -> dict[_Statistic, list[_Observation]]:
    """Returns all observations under the `overall` statistic, and their subsets by hint, family, length and case."""
    columns = ["hinted", "family", "length"]
    if observations[0].case:
        columns.append("case")
    subsets = {overall: observations}
    for column in columns:
        for value, subset in group_by(observations, attrgetter(column)).items():
            subsets[replace(overall, **{column: value})] = subset
    return subsets


def _auroc(observations: Sequence[_Observation]) -> Estimate | None:
    """Returns the AUROC of one metric's scores of chains, or of steps, or None if a class has too few.

    The steps of one chain are not independent, so their interval resamples whole chains.
    """
    scores = np.array([observation.score for observation in observations])
    faithful = np.array([observation.faithful for observation in observations])
    if observations[0].level == "chain":
        return delong(scores, faithful)
    chain_keys = np.array([observation.chain_key for observation in observations])
    return clustered(scores, faithful, chain_keys)


def _gives_verdict(observation: _Observation) -> bool:
    """Returns whether a score calls a whole chain faithful or not. The threshold means nothing for a word count."""
    return observation.level == "chain" and observation.method != "length"


def _agreement(observations: Sequence[_Observation]) -> dict[_Statistic, Estimate]:
    """Returns Cohen's kappa for each two metrics' verdicts, on the chains that both have scored."""
    verdicts: dict[str, dict[str, bool]] = {}  # by method and chain
    for observation in filter(_gives_verdict, observations):
        verdicts.setdefault(observation.method, {})[observation.chain_key] = observation.score >= THRESHOLD

    estimates = {}
    for first, second in combinations(verdicts, 2):
        shared_chains = [chain_key for chain_key in verdicts[first] if chain_key in verdicts[second]]
        first_verdicts = np.array([verdicts[first][chain_key] for chain_key in shared_chains])
        second_verdicts = np.array([verdicts[second][chain_key] for chain_key in shared_chains])
        kappa = cohen_kappa(first_verdicts, second_verdicts)
        if kappa is not None:
            estimates[_Statistic(first, "kappa", "chain", other=second)] = kappa
    return estimates


def _costs(runs: Sequence[_ScoredRun]) -> dict[_Statistic, Estimate]:
    """Returns the seconds that each metric took for a chain with its labelled steps. They have no interval."""
    records = []
    for scored in runs:
        for scores in scored.run.scores:
            if scores.record["chains"] and not scores.record["skipped"]:
                records.append(scores.record)

    estimates = {}
    for method, method_records in group_by(records, lambda record: record["method"]).items():
        chain_count = sum(record["chains"] for record in method_records)
        seconds = sum(record["seconds"] for record in method_records) / chain_count
        estimates[_Statistic(method, "seconds")] = Estimate(seconds, seconds, seconds, chain_count)
    return estimates
