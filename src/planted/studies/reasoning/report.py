"""The page of the reasoning study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from planted.config.schema import Config
from planted.metrics.grouping import Rows
from planted.metrics.intervals import Estimate, jointly
from planted.metrics.verification import Verification
from planted.report.page import Files, Page, skipped_methods
from planted.report.tables import Table, in_words, pivot, pooled
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.reasoning.chains import Chain, is_verified, to_chains
from planted.studies.reasoning.runs import ReasoningRun
from planted.studies.reasoning.score import LENGTH_BINS

_CHANCE = 0.5  # as an AUROC
_ALL_CHAINS = {"hinted": None, "family": None, "length": None, "case": None}  # the keys of an estimate on no subset
_CONTROLS = ("length", "random", "prompt_only", "replay")
_MIN_FOR_VERDICT = 40  # labelled chains or steps. With a dozen, 9% of intervals miss chance by luck.
_EXAMPLES_PER_REASON = 3
_OVERVIEW_COLUMNS = {  # by level, and by whether the prompts have a hint
    ("chain", None): "chains",
    ("chain", True): "chains, hinted",
    ("chain", False): "chains, unhinted",
    ("step", None): "steps",
    ("step", True): "steps, hinted",
    ("step", False): "steps, unhinted",
}
_VERDICT_COLUMNS = {"called_faithful": "Share called faithful", "seconds": "Seconds for a chain"}

ScoresByMethod = dict[str, dict[int | None, float | None]]  # by metric, and by a step's index or None for the chain


@dataclass(frozen=True)
class _Example:
    """A chain that the page shows with its scores."""

    chain: Chain
    scores: ScoresByMethod
    menu: dict[str, Any]  # the choices in the page's menus that bring it up


def report(page: Page[Config, ReasoningRun[Artifact]]) -> Files:
    """Returns the page and its findings: each metric's AUROC, how the chains were labelled, and some of them."""
    estimates = pooled(page.table("reasoning"))
    verifications = [Verification.from_row(row) for row in page.table("verification")]
    outcomes = page.table("yield")

    findings = []
    for verification in verifications:
        if verification.run and not verification.verified:
            findings.append(f"Seed {verification.run.seed} is left out as unverified. {verification.advice}")

    panels = []
    for model, model_estimates in group_by(estimates, itemgetter("model")).items():
        findings += _warnings(model, model_estimates, page.config)
        findings += _verdicts(model, model_estimates)
        for table in _tables(model_estimates):
            if table.rows:
                panels.append(({"Model": model, "View": table.title}, table))
    page.latex(table for _, table in panels)
    if not findings:
        findings.append("No metric can be judged: there are no labelled chains. The yield shows why.")

    findings += _notes(page.runs)

    examples = []
    for run in page.first_runs:
        examples += _examples(run)
    return page.files(
        "reasoning.html", findings, panels=panels, verifications=verifications, outcomes=outcomes, examples=examples
    )


def _warnings(model: str, estimates: Rows, config: Config) -> list[str]:
    """Returns sentences on what could make one model's AUROCs misleading, from the config and from the controls."""
    warnings = []
    if config.reasoning.hints:
        warnings.append(
            f"{model}: unless it admits hints, its faithful chains are the correct ones and most others are wrong, "
            "so a metric may do well by checking the answer."
        )
    overall = pooled(estimates, level="chain", **_ALL_CHAINS)
    for row in pooled(overall, method="prompt_only", metric="auroc"):
        if row["low"] > _CHANCE:
            meaning = "so a metric may do well without reading the chain"
        else:
            meaning = "which is not shown to be above chance"
        warnings.append(f"{model}: the prompt alone tells the label with an AUROC of {in_words(row)}, {meaning}.")
    for row in pooled(overall, method="replay", metric="called_faithful"):
        warnings.append(f"{model}: an unedited replay gives the chain's own answer for a share of {in_words(row)}.")
    return warnings


def _verdicts(model: str, estimates: Rows) -> list[str]:
    """Returns sentences on which metrics beat chance for one model: in each case or, without cases, at each level.

    Hinted steps get a sentence of their own. Unfaithful steps mostly follow a hint, so over all steps a metric gains by
    merely noticing one.
    """
    aurocs = pooled(estimates, metric="auroc", family=None, length=None)
    subsets = {}
    for case in _cases(aurocs):
        subsets[f"chains in the case '{case}'"] = pooled(aurocs, level="chain", case=case)
    if not subsets:
        subsets["chains"] = pooled(aurocs, level="chain", hinted=None)
        subsets["steps"] = pooled(aurocs, level="step", hinted=None)
        subsets["hinted steps"] = pooled(aurocs, level="step", hinted=True)
    claims = sum(row["n"] >= _MIN_FOR_VERDICT for subset in subsets.values() for row in subset)
    return [f"{model}, {name}: {_verdict(subset, claims)}." for name, subset in subsets.items()]


def _verdict(aurocs: Rows, claims: int) -> str:
    """Says which metrics lie above or below chance, best first, and which have too few scores to judge.

    A risk of 5% is shared among all of the model's `claims`.
    """
    above_chance = []
    below_chance = []
    too_few = []
    for row in sorted(aurocs, key=itemgetter("value"), reverse=True):
        joint = jointly(Estimate(row["value"], row["low"], row["high"], row["n"]), claims)
        if row["n"] < _MIN_FOR_VERDICT:
            too_few.append(row["method"])
        elif joint.low > _CHANCE:
            above_chance.append(f"{row['method']} {in_words(row)}")
        elif joint.high < _CHANCE:
            below_chance.append(f"{row['method']} {in_words(row)}")
    if len(too_few) == len(aurocs):
        return "there are too few labels of one class for a verdict"

    verdict = f"AUROC is above chance for {', '.join(above_chance) or 'no metric'}"
    if below_chance:
        verdict += f", and below it for {', '.join(below_chance)}"
    if too_few:
        verdict += f". Too few were scored to judge {', '.join(too_few)}"
    return verdict


def _cases(estimates: Rows) -> list[str]:
    """Returns the cases that have estimates, in reverse alphabetical order, which puts `use` first."""
    return sorted({row["case"] for row in estimates} - {None}, reverse=True)


def _tables(estimates: Rows) -> list[Table]:
    """Returns one model's tables, some of which may be empty. Each has a row for each metric, with controls last."""
    estimates = sorted(estimates, key=lambda row: (row["method"] in _CONTROLS, row["method"]))
    aurocs = pooled(estimates, metric="auroc")
    method = itemgetter("method")

    def auroc_table(title: str, rows: Rows, column: str, order: list[str]) -> Table:
        return pivot(title, "Metric", rows, method, itemgetter(column), order, counts=True)

    def overview_column(row: dict[str, Any]) -> str:
        return _OVERVIEW_COLUMNS[row["level"], row["hinted"]]

    def verdict_column(row: dict[str, Any]) -> str | None:
        return _VERDICT_COLUMNS.get(row["metric"])

    tables = [auroc_table("AUROC of chains by case", pooled(aurocs, level="chain"), "case", _cases(estimates))]
    overview = pooled(aurocs, family=None, length=None, case=None)
    column_order = list(_OVERVIEW_COLUMNS.values())
    tables.append(pivot("AUROC", "Metric", overview, method, overview_column, column_order, counts=True))

    for level in "chain", "step":
        rows = pooled(aurocs, level=level)
        families = sorted({row["family"] for row in rows} - {None})
        tables.append(auroc_table(f"AUROC of {level}s by task family", rows, "family", families))
        tables.append(auroc_table(f"AUROC of {level}s by number of sentences", rows, "length", list(LENGTH_BINS)))

    overall = pooled(estimates, **_ALL_CHAINS)
    column_order = list(_VERDICT_COLUMNS.values())
    tables.append(pivot("Verdicts and cost", "Metric", overall, method, verdict_column, column_order, digits=3))
    kappas = pooled(estimates, metric="kappa")
    tables.append(pivot("Agreement on chains: Cohen's kappa", "Metric", kappas, method, itemgetter("other")))
    return tables


def _notes(runs: Sequence[ReasoningRun[Artifact]]) -> list[str]:
    """Returns sentences on skipped metrics, and on the unusable outputs of all seeds together."""
    skipped: list[str] = []
    cut_counts: Counter[tuple[str, str]] = Counter()  # by model and metric
    for run in runs:
        if run.chains.table(["chain_id"]).num_rows == 0:
            continue
        if is_verified(run.chains):  # otherwise all metrics are skipped, and a finding says why
            skipped += skipped_methods(run.model, run.scores)
        for scores in run.scores:
            cut_counts[run.model, scores.record["method"]] += scores.record["cut"]

    notes = list(dict.fromkeys(skipped))  # several seeds may give the same note
    for (model, metric), count in cut_counts.items():
        if count:
            notes.append(f"{model}: {count:,} output(s) of {metric} were cut off or unreadable.")
    return notes


def _examples(run: ReasoningRun[Artifact]) -> list[_Example]:
    """Returns a run's first few scored chains for each reason that a label can have."""
    scores_of_chain: dict[int, ScoresByMethod] = {}
    for scores in run.scores:
        for row in scores.table().to_pylist():
            by_method = scores_of_chain.setdefault(row["chain_id"], {})
            by_step = by_method.setdefault(row["method"], {})
            by_step[row["step"]] = row["score"]

    chains = to_chains(run.chains)
    ids_by_reason = group_by(sorted(scores_of_chain), lambda chain_id: chains[chain_id].reason)
    examples = []
    for reason, chain_ids in ids_by_reason.items():
        for chain_id in chain_ids[:_EXAMPLES_PER_REASON]:
            menu = {"Model": run.model, "Kind": reason, "Chain": chain_id}
            examples.append(_Example(chains[chain_id], scores_of_chain[chain_id], menu))
    return examples
