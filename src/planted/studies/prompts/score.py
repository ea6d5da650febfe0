"""The prompt study's tables: how often each method puts the planted sentences first, and how many cases verify."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pyarrow as pa
from scipy.stats import binomtest

from planted.config.schema import Config
from planted.metrics.grouping import Rows
from planted.metrics.intervals import Estimate, estimate_columns, jointly, share_of, wilson
from planted.metrics.ranking import precision_at_k
from planted.metrics.tables import COUNT, RUN, TEXT, as_tables, long_form, pooled_and_single
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.prompts.cases import Case, cases_in
from planted.studies.prompts.explain import SentenceScores, control_scores
from planted.studies.prompts.runs import PromptRun

_ALPHA = 0.05
_DEFAULT = "auto"  # the method with which the others are compared
_SCHEMAS = {"prompts": long_form(), "yield": RUN | {"outcome": TEXT, "cases": COUNT}}


@dataclass(frozen=True)
class ExplainedCase:
    """A case, with the scores that one method or control gave to its sentences."""

    case: Case
    explanation: SentenceScores

    @property
    def precision(self) -> float:
        """The share of the k planted sentences that are among the k with the highest scores."""
        return precision_at_k(np.array(self.explanation.scores), np.array(self.case.truth))


def score(config: Config, runs: list[PromptRun[Artifact]]) -> dict[str, pa.Table]:
    """Returns the table of the methods' scores and the table of verified and unverified cases, by name."""
    yield_rows = []
    for run in runs:
        yield_rows += _yield_rows(run)
    score_rows = []
    for seed_runs in group_by(runs, attrgetter("shortcut", "model")).values():
        score_rows += _score_rows(seed_runs)
    for model_runs in group_by(runs, attrgetter("model")).values():
        score_rows += _gap_rows(model_runs, config.methods)
    return as_tables({"prompts": score_rows, "yield": yield_rows}, _SCHEMAS)


def explained_cases(run: PromptRun[Artifact]) -> list[ExplainedCase]:
    """Returns each of a run's cases once for each method, and once for each control."""
    cases = cases_in(run.cases.table())
    explanations = []
    for artifact in run.scores:
        for row in artifact.table().to_pylist():
            explanations.append(SentenceScores(**row))
    for example_id, case in enumerate(cases):
        explanations += control_scores(case, example_id)
    return [ExplainedCase(cases[explanation.example_id], explanation) for explanation in explanations]


def _yield_rows(run: PromptRun[Artifact]) -> Rows:
    """Returns a row that counts a run's verified cases, and a row that counts its unverified ones."""
    verified = len(run.cases.table())
    unverified = run.cases.record["tried"] - verified
    return [
        {**run.keys, "outcome": "verified", "cases": verified},
        {**run.keys, "outcome": "unverified", "cases": unverified},
    ]


def _score_rows(runs: list[PromptRun[Artifact]]) -> Rows:
    """Returns each method's scores on the runs of one model and variant, over all seeds and for each seed.

    No model is trained, so a seed only draws more cases, and the seeds' cases are simply pooled.
    """
    cases_by_seed = {run.seed: explained_cases(run) for run in runs}
    rows = []
    for seed, seed_cases in pooled_and_single(cases_by_seed):
        cases: list[ExplainedCase] = []
        for cases_of_one_seed in seed_cases:
            cases += cases_of_one_seed
        for method, method_cases in group_by(cases, attrgetter("explanation.method")).items():
            keys = runs[0].keys | {"seed": seed, "method": method}
            for metric, estimate in _estimates(method_cases).items():
                rows.append({**keys, "metric": metric, **estimate._asdict()})
    return rows


def _gap_rows(runs: list[PromptRun[Artifact]], methods: list[str]) -> Rows:
    """Returns each method's precision less that of `auto`, case by case, over all of a model's variants and seeds.

    The intervals hold together.
    """
    cases = [case for run in runs for case in explained_cases(run)]
    precisions = {}
    for method, method_cases in group_by(cases, attrgetter("explanation.method")).items():
        precisions[method] = np.array([case.precision for case in method_cases])
    if _DEFAULT not in precisions:
        return []
    rivals = [
        name for name in methods if name != _DEFAULT and len(precisions.get(name, ())) == len(precisions[_DEFAULT])
    ]
    rows = []
    for method in rivals:
        gap = paired_gap(precisions[method] - precisions[_DEFAULT], claims=len(rivals))
        keys = runs[0].keys | {"shortcut": None, "seed": None, "method": method, "metric": "less_auto"}
        rows.append(keys | gap._asdict())
    return rows


def paired_gap(gaps: np.ndarray, claims: int) -> Estimate:
    """Returns the mean of some cases' differences in precision, with an interval that holds together with so many.

    Good methods differ in few cases, and a bootstrap of those is too sure. So zero is ruled out only if the sign test
    rules it out too.
    """
    differing = np.count_nonzero(gaps)
    if not differing:  # they may still differ as often as Wilson's interval allows
        _, bound = wilson(0, len(gaps))
        return Estimate(0, -bound, bound, len(gaps))
    [estimate] = estimate_columns([gaps[:, None]])
    estimate = jointly(estimate, claims)
    if binomtest(int((gaps > 0).sum()), int(differing)).pvalue > _ALPHA / claims:
        return estimate._replace(low=min(estimate.low, 0), high=max(estimate.high, 0))
    return estimate


def _estimates(cases: list[ExplainedCase]) -> dict[str, Estimate]:
    """Returns one method's mean precision with Wilson's interval, and its mean passes with the bootstrap's."""
    precisions = np.array([case.precision for case in cases])
    passes = np.array([[case.explanation.passes] for case in cases], dtype=float)
    [mean_passes] = estimate_columns([passes])
    return {"precision": share_of(precisions), "passes": mean_passes}
