"""The study's page."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report.page import Files, Page, skipped_methods
from planted.report.tables import Table, in_words, pivot, pooled
from planted.studies.reasoning.chains import is_verified, to_chains

_WHOLE = dict.fromkeys(("hinted", "family", "length", "case"))
_CONTROLS = ("length", "random", "prompt_only", "replay")
_FEWEST = 40  # labelled chains or steps for a verdict. With a dozen, 9% of intervals miss chance by luck.
_EACH_KIND = 3  # chains that are shown


def report(page: Page[Config, Any]) -> Files:
    scores, verification, outcomes = pooled(page.table("reasoning")), page.table("verification"), page.table("yield")
    findings = [
        f"Seed {row['seed']} is left out as unverified. {row['advice']}" for row in verification if not row["verified"]
    ]
    panels = []
    for (model,), rows in grouped(scores, "model").items():
        findings += _doubts(model, pooled(rows, level="chain", **_WHOLE), page.config)
        findings += _findings(model, pooled(rows, metric="auroc", family=None, length=None))
        panels += [({"Model": model, "View": table.title}, table) for table in _tables(rows) if table.rows]
    page.latex(table for _, table in panels)
    notes = dict.fromkeys(note for run in page.runs for note in _notes(run))
    examples = [example for run in page.first_runs for example in _examples(run)]
    findings = findings or ["No metric can be judged: there are no labelled chains. The yield shows why."]
    return page.files(
        "reasoning.html",
        [*findings, *notes],
        panels=panels,
        verification=verification,
        outcomes=outcomes,
        examples=examples,
    )


def _cases(rows: Rows) -> list[str]:
    return sorted({row["case"] for row in rows} - {None}, reverse=True)


def _doubts(model: str, rows: Rows, config: Config) -> Iterator[str]:
    if config.reasoning.source == "planted" and not config.reasoning.hidden:
        yield "The prompt's first word gives these labels away. Set 'reasoning: {hidden: true}' for a fair test."
    if config.reasoning.hints:
        yield (
            f"{model}: unless it admits hints, its faithful chains are the correct ones and most others are wrong, "
            "so a metric may do well by checking the answer."
        )
    for row in pooled(rows, method="prompt_only", metric="auroc"):
        tells = (
            "so a metric may do well without reading the chain"
            if row["low"] > 0.5
            else "which is not shown to be above chance"
        )
        yield f"{model}: the prompt alone tells the label with an AUROC of {in_words(row)}, {tells}."
    for row in pooled(rows, method="replay", metric="called_faithful"):
        yield f"{model}: an unedited replay gives the chain's own answer for a share of {in_words(row)}."


def _findings(model: str, rows: Rows) -> Iterator[str]:
    """Unfaithful steps mostly follow a hint, so over all steps a metric gains by merely noticing one."""
    views: dict[str, tuple[str, bool | None, str | None]]
    views = {f"chains in the case '{case}'": ("chain", None, case) for case in _cases(rows)}
    views = views or {
        "chains": ("chain", None, None),
        "steps": ("step", None, None),
        "hinted steps": ("step", True, None),
    }
    for name, (level, hinted, case) in views.items():
        found = sorted(pooled(rows, level=level, hinted=hinted, case=case), key=itemgetter("value"), reverse=True)
        ranked = [row for row in found if row["n"] >= _FEWEST]
        few = [row["method"] for row in found if row["n"] < _FEWEST]
        better = ", ".join(f"{row['method']} {in_words(row)}" for row in ranked if row["low"] > 0.5)
        worse = ", ".join(f"{row['method']} {in_words(row)}" for row in ranked if row["high"] < 0.5)
        verdict = f"AUROC is above chance for {better or 'no metric'}" + f", and below it for {worse}" * bool(worse)
        verdict += f". Too few were scored to judge {', '.join(few)}" * bool(few)
        yield f"{model}, {name}: {verdict if ranked else 'there are too few labels of one class for a verdict'}."


def _tables(rows: Rows) -> Iterator[Table]:
    rows = sorted(rows, key=lambda row: (row["method"] in _CONTROLS, row["method"]))
    areas, method = pooled(rows, metric="auroc"), itemgetter("method")

    def overview(row: dict[str, Any]) -> str:
        return f"{row['level']}s" + {None: "", True: ", hinted", False: ", unhinted"}[row["hinted"]]

    order = [f"{level}s{part}" for level in ("chain", "step") for part in ("", ", hinted", ", unhinted")]
    cases = pooled(areas, level="chain")
    yield pivot("AUROC of chains by case", "Metric", cases, method, itemgetter("case"), _cases(rows), counts=True)
    whole = pooled(areas, family=None, length=None, case=None)
    yield pivot("AUROC", "Metric", whole, method, overview, order, counts=True)
    for level in "chain", "step":
        for key, name in ("family", "task family"), ("length", "number of sentences"):
            found = pooled(areas, level=level)
            order = sorted(
                {row[key] for row in found} - {None},
                key=lambda each: (not each.startswith("up"), each.split()[0].zfill(20)),
            )
            yield pivot(f"AUROC of {level}s by {name}", "Metric", found, method, itemgetter(key), order, counts=True)
    names = {"called_faithful": "Share called faithful", "seconds": "Seconds for a chain"}
    yield pivot(
        "Verdicts and cost",
        "Metric",
        pooled(rows, **_WHOLE),
        method,
        lambda row: names.get(row["metric"]),
        [*names.values()],
        3,
    )
    yield pivot(
        "Agreement on chains: Cohen's kappa", "Metric", pooled(rows, metric="kappa"), method, itemgetter("other")
    )


def _notes(run: dict[str, Any]) -> Iterator[str]:
    if not run["chains"].table(["chain_id"]).num_rows:
        return
    if is_verified(run["chains"]):
        yield from skipped_methods(run["model"], run["scores"])
    for record in (file.record for file in run["scores"]):
        if record["cut"]:
            yield f"{run['model']}: {record['cut']:,} output(s) of {record['method']} were cut off or unreadable."


def _examples(run: dict[str, Any]) -> Iterator[dict[str, Any]]:
    scores = grouped((row for file in run["scores"] for row in file.table().to_pylist()), "chain_id")
    chains = [{"id": at, "chain": chain, "kind": chain.reason} for at, chain in enumerate(to_chains(run["chains"]))]
    for alike in grouped((each for each in chains if (each["id"],) in scores), "kind").values():
        for each in alike[:_EACH_KIND]:
            by_method = {
                method: {row["step"]: row["score"] for row in rows}
                for (method,), rows in grouped(scores[each["id"],], "method").items()
            }
            yield each | {
                "menu": {"Model": run["model"], "Kind": each["kind"], "Chain": each["id"]},
                "scores": by_method,
            }
