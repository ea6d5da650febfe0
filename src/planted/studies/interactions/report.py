"""The study's page."""

from collections.abc import Iterator
from itertools import accumulate
from operator import itemgetter
from typing import Any
from unicodedata import east_asian_width

from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report.page import Files, Page, skipped_methods, unverified
from planted.report.tables import Table, in_words, pivot, pooled
from planted.store.files import record_of

_PLANTED = {
    "precision": "Precision",
    "touches": "Touches both spans",
    "rank": "Rank",
    "mistaken": "Additive pair first",
}
_PLANTED |= {"additive_percentile": "Additive pair's percentile", "passes": "Passes"}
_PLAIN = {"comprehensiveness": "AOPC comprehensiveness", "sufficiency": "AOPC sufficiency"}
_PLAIN |= {"post_hoc_accuracy": "Post-hoc accuracy"}
_FORMS = {
    "plain": _PLAIN | {"words": "Words", "overlap_precision": "Overlap precision", "overlap_recall": "Overlap recall"},
    "normalised": {f"{metric}_normalised": name for metric, name in _PLAIN.items()},
}
_KEYS = ("relation", "level", "label", "agreement")
_EXAMPLES = 8
_CHARACTER, _GAP = 8.0, 8.0  # in pixels, for a monospaced font of 13
_SHOWN = 3


def report(page: Page[Config, Any]) -> Files:
    scores = pooled(page.table("interactions"))
    verification = page.table("verification")
    agreement = page.table("annotators")
    findings, planted, extracted, human = unverified(verification), [], [], []
    for (dataset, shortcut, model), rows in grouped(scores, "dataset", "shortcut", "model").items():
        title = f"{model} on {dataset}"
        findings.append(f"{title}, {_planted_finding(rows) if shortcut else _real_finding(rows)}")
        if shortcut:
            planted.append(_table(f"{title}: {shortcut}", rows, _PLANTED, 2))
            continue
        overall = pooled(rows, **dict.fromkeys(_KEYS))
        for form, names in _FORMS.items():
            for (top,), group in grouped((row for row in overall if row["top"]), "top").items():
                extracted.append(
                    ({"Model": title, "Form": form, "Top": top}, _table(f"{title}, top {top}", group, names, 3))
                )
            for keys, group in _by_breakdown([row for row in rows if row["method"] and not row["top"]]).items():
                menu = {"Model": title, "Form": form, "By": ", ".join(keys) or "nothing"}
                human.append((menu, _table(title, group, names, 3)))
    annotators = [
        pivot(f"Annotators of {dataset}", "Level, matching", rows, "{level}, {method}".format_map, itemgetter("metric"))
        for (dataset,), rows in grouped(agreement, "dataset").items()
    ]
    tables = [*planted, *(table for _, table in extracted + human), *annotators]
    page.latex(tables)
    runs = page.first_runs
    values = {"planted": planted, "extracted": extracted, "human": human, "annotators": annotators}
    notes = [note for run in runs for note in _notes(run)]
    examples = [example for run in runs for example in _examples(run)]
    return page.files("interactions.html", findings + notes, verification=verification, examples=examples, **values)


def _table(title: str, rows: Rows, names: dict[str, str], digits: int) -> Table:
    def name(row: dict[str, Any]) -> str:
        return ", ".join([row["method"], *(str(row[key]) for key in _KEYS if row[key] is not None)])

    rows = sorted(rows, key=lambda row: (row["method"].startswith("random"), name(row)))
    return pivot(title, "Method", rows, name, lambda row: names.get(row["metric"]), list(names.values()), digits)


def _by_breakdown(rows: Rows) -> dict[tuple[str, ...], Rows]:
    """People's rows under each breakdown, each time with the baselines: by label if that is part of it, else whole."""
    found: dict[tuple[str, ...], Rows] = {}
    for row in rows:
        if row["method"] in ("human", "automatic"):
            found.setdefault(tuple(key for key in _KEYS if row[key] is not None), []).append(row)
    baselines = [row for row in rows if row["method"].endswith("phrase")]
    return {
        keys: group + [row for row in baselines if (row["label"] is not None) == ("label" in keys)]
        for keys, group in found.items()
    }


def _planted_finding(rows: Rows) -> str:
    best = max(pooled(rows, metric="precision"), key=itemgetter("value"))
    level = [
        row["method"] for row in pooled(rows, metric="precision") if row["high"] >= best["value"] and row is not best
    ]
    rivals = f", and not shown to be lower for {', '.join(level)}" * bool(level)
    misled = max(pooled(rows, metric="mistaken"), key=itemgetter("value"))
    return (
        f"{rows[0]['shortcut']}: precision is highest for {best['method']}, at {in_words(best)}{rivals}. "
        f"The additive pair comes first "
        f"most often for {misled['method']}, at {in_words(misled)}."
    )


def _real_finding(rows: Rows) -> str:
    group = pooled(rows, metric="comprehensiveness_normalised", top=3, label=None)
    best, [chance] = max(group, key=itemgetter("value")), pooled(group, method="random-phrase")
    return (
        f"real pairs: accuracy {in_words(pooled(rows, metric='accuracy')[0])}. Normalised comprehensiveness at "
        f"top 3 is highest for {best['method']}, at {in_words(best, 3)}; Random Phrase has {chance['value']:.3f}."
    )


def _notes(run: dict[str, Any]) -> Iterator[str]:
    title = _title(run)
    yield from skipped_methods(title, run["interactions"])
    record = run["perturbed"].record if "perturbed" in run else {}
    if record.get("truncated"):
        yield f"{title}: {record['truncated']:,} example(s) were cut to 'max_length'."
    if record.get("lost_relations"):
        yield f"{title}: left out {record['lost_relations']:,} human relation(s) that were cut, or hold no whole word."


def _title(run: dict[str, Any]) -> str:
    return f"{run['model']} on {run['dataset']}, {'planted' if run['shortcut'] else 'real'} pairs"


def _examples(run: dict[str, Any]) -> Iterator[dict[str, Any]]:
    tables = [file.table() for file in run["interactions"]]
    labels = record_of(tables[0])["labels"]
    for (number,), rows in grouped(
        (row for table in tables for row in table[:_EXAMPLES].to_pylist()), "example_id"
    ).items():
        yield {
            "menu": {"Model": _title(run), "Example": number},
            "predicted": labels[rows[0]["predicted"]],
            "drawings": {row["method"]: drawing(row) for row in rows},
        }


def drawing(row: dict[str, Any]) -> dict[str, Any]:
    """From a row of extracted pairs, for the `links` macro."""
    first = row["first_words"]
    widths = [_CHARACTER * sum(1 + (east_asian_width(letter) in "WF") for letter in word) for word in row["words"]]
    starts = [start for part in (widths[:first], widths[first:]) for start in _starts(part)]
    words = [
        {"text": text, "x": x, "width": width, "second": at >= first, "role": role}
        for at, (text, x, width, role) in enumerate(zip(row["words"], starts, widths, row["roles"], strict=True))
    ]

    def stretch(start: int, end: int) -> tuple[float, float]:
        return starts[start], starts[end - 1] + widths[end - 1]

    links = [(stretch(*spans[:2]), stretch(*spans[2:])) for spans in row["spans"][:_SHOWN]]
    return {"words": words, "links": links, "width": max(word["x"] + word["width"] for word in words) + _GAP}


def _starts(widths: list[float]) -> list[float]:
    return list(accumulate((width + _GAP for width in widths[:-1]), initial=_GAP))
