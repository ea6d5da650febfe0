"""The study's two pages: on human rationales, and on which faithfulness metric can be believed."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow.compute as pc

from planted.annotations.rationales import to_instances
from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report.page import Files, Page, method_warnings, skipped_methods, unverified
from planted.report.tables import Table, in_words, pivot, pooled

_AGREEMENT = {"auprc": "AUPRC", "average_precision": "Average precision", "token_f1": "Token F1", "iou_f1": "IOU F1"}
_AGREEMENT |= {"sentence_auprc": "Sentence AUPRC", "sentence_average_precision": "Sentence AP"}
_MAX_EXAMPLES, _MAX_WORDS = 10, 60_000  # for each run, and for the page
_EXAMPLES = {"telling": "where the shortcut decides the prediction", "all": "all"}
_METHODS = {"independent": "without the metric's own perturbation", "all": "all"}
FAITHFULNESS_NAMES = {"comprehensiveness": "Comprehensiveness", "comprehensiveness_aopc": "Comprehensiveness AOPC"}
FAITHFULNESS_NAMES |= {"sufficiency": "Sufficiency", "sufficiency_aopc": "Sufficiency AOPC", "dds": "DDS"}


def report(page: Page[Config, Any]) -> Files:
    if page.config.plants_shortcuts:
        return validity_report(page)
    scores = pooled(page.table("rationales"))
    cells = {f"{model} on {dataset}": rows for (dataset, model), rows in grouped(scores, "dataset", "model").items()}
    names = {"accuracy": "Accuracy", "macro_f1": "Macro F1"}
    title_of = "{model} on {dataset}".format_map
    accuracy = pivot(
        "On the whole test split", "Model", scores, title_of, lambda row: names.get(row["metric"]), digits=3
    )
    agreement = [by_method(f"Agreement: {title}", rows, _AGREEMENT) for title, rows in cells.items()]
    faithfulness = [by_method(f"Faithfulness: {title}", rows, FAITHFULNESS_NAMES) for title, rows in cells.items()]
    page.latex((accuracy, *agreement, *faithfulness))
    runs = page.first_runs
    return page.files(
        "rationales.html",
        [_leaders(title, rows) for title, rows in cells.items()],
        accuracy=accuracy,
        agreement=agreement,
        faithfulness=faithfulness,
        notes=[note for run in runs for note in _notes(run, page.config.examples)],
        examples=[example for run in runs for example in _examples(run, _MAX_WORDS // len(runs))],
    )


def _leaders(title: str, rows: Rows) -> str:
    sentences = [f"{title}: accuracy {in_words(pooled(rows, metric='accuracy')[0])}."]
    for metric, name in ("average_precision", "Agreement (average precision)"), ("dds", "Faithfulness (DDS)"):
        if scored := pooled(rows, metric=metric):
            best = max(scored, key=itemgetter("value"))
            chance = "".join(f"; random has {row['value']:z.2f}" for row in pooled(scored, method="random"))
            sentences.append(f"{name} is highest for {best['method']}, at {in_words(best)}{chance}.")
    return " ".join(sentences)


def _notes(run: dict[str, Any], examples: int) -> Iterator[str]:
    corpus, share = run["corpus"].record, run["perturbed"].record["share"]
    sizes, title = corpus["sizes"], f"{run['model']} on {run['dataset']}"
    left_out = "".join(f" Left out {count:,} row(s): {reason}." for reason, count in corpus["dropped"].items())
    yield (
        f"{title}: {min(examples, sizes['test']):,} of {sizes['test']:,} test examples are explained, "
        f"each of them whole. A hard rationale is the top {share:.1%} of the words.{left_out}"
    )
    instances = to_instances(run["corpus"], "test", examples)
    if unmarked := sum(not each.marked().any() for each in instances):
        yield f"{title}: {unmarked:,} of them have no human rationale. They count for faithfulness alone."
    if run["model"].endswith(".selected"):
        yield (
            f"{title} reads only the words that a fixed list selects. The row `selection` is those words, and so is "
            "faithful by construction. Its hard rationales have as many words as are selected."
        )
    yield from lacking(run)


def _examples(run: dict[str, Any], room: int) -> Iterator[dict[str, Any]]:
    corpus = run["corpus"].record
    instances = to_instances(run["corpus"], "test", _MAX_EXAMPLES)
    table = run["perturbed"].table(["example_id", "method", "scores", "target"])
    for (number,), rows in grouped(
        table.filter(pc.field("example_id") < _MAX_EXAMPLES).to_pylist(), "example_id"
    ).items():
        instance = instances[number]
        for row in rows:
            scaled = np.array(row["scores"]) / (np.abs(row["scores"]).max() or 1)
            marks = zip(scaled.tolist(), instance.marked().tolist(), strict=True)
            yield {
                "menu": {
                    "Model": f"{run['model']} on {run['dataset']}",
                    "Example": instance.id,
                    "Method": row["method"],
                },
                "label": instance.label,
                "predicted": corpus["labels"][row["target"]],
                "query": None if corpus["layout"] == "documents" else instance.texts[1],
                "documents": [
                    [(instance.texts[document.segment][start:end], *next(marks)) for start, end in document.words]
                    for document in instance.documents
                ],
            }
            room -= len(scaled)
        if room <= 0:
            return


def validity_report(page: Page[Config, Any]) -> Files:
    judged, scores = pooled(page.table("metric_validity")), pooled(page.table("rationales"))
    findings: list[str] = []
    validity = []
    for (dataset, model), rows in grouped(judged, "dataset", "model").items():
        title = f"{model} on {dataset}"
        findings += _most_valid(title, pooled(rows, examples="telling", methods="independent", metric="auroc"))
        for examples, methods in ((examples, methods) for examples in _EXAMPLES for methods in _METHODS):
            group = pooled(rows, examples=examples, methods=methods)
            tables = [
                pivot(f"{name}: {title}", "Metric", pooled(group, metric=metric), _metric_name, itemgetter("shortcut"))
                for metric, name in (("auroc", "AUROC"), ("kendall_tau", "Kendall's tau"))
            ]
            validity.append(({"Model": title, "Examples": _EXAMPLES[examples], "Methods": _METHODS[methods]}, tables))
    methods_tables = [
        (
            {"Model": f"{model} on {dataset}", "Shortcut": shortcut, "Perturbation": perturbation},
            by_method(shortcut, rows, {"precision": "Precision"} | FAITHFULNESS_NAMES),
        )
        for (dataset, model, shortcut, perturbation), rows in grouped(
            scores, "dataset", "model", "shortcut", "perturbation"
        ).items()
    ]
    leading = validity[:: len(_EXAMPLES) * len(_METHODS)]
    page.latex(table for _, tables in leading for table in tables)
    findings = findings or [
        "No metric can be judged: that needs a verified run, on which some methods find and some miss."
    ]
    findings += dict.fromkeys(note for run in page.runs for note in lacking(run))
    return page.files(
        "validity.html", findings + unverified(page.table("verification")), validity=validity, methods=methods_tables
    )


def _metric_name(row: dict[str, Any]) -> str:
    return f"{FAITHFULNESS_NAMES[row['method']]}, {row['perturbation']}"


def _most_valid(title: str, rows: Rows) -> Iterator[str]:
    """Under deletion, as in ERASER."""
    for (shortcut,), group in grouped(pooled(rows, perturbation="delete"), "shortcut").items():
        said = []
        for name, known in ("k known", True), ("k unknown", False):
            own = [row for row in group if (row["method"] in ("comprehensiveness", "sufficiency")) == known]
            ranked = sorted(own, key=itemgetter("value"), reverse=True)
            said.append(
                f"With {name}: " + ", ".join(f"{FAITHFULNESS_NAMES[r['method']]} {in_words(r)}" for r in ranked) + "."
            )
        yield f"{title}, {shortcut}, AUROC. {' '.join(said)}"


def by_method(title: str, rows: Rows, names: dict[str, str]) -> Table:
    rows = sorted(rows, key=lambda row: row["method"] == "random")
    return pivot(
        title, "Method", rows, itemgetter("method"), lambda row: names.get(row["metric"]), [*names.values()], 3
    )


def lacking(run: dict[str, Any]) -> Iterator[str]:
    title = f"{run['model']} on {run['dataset']}"
    filler = run["perturbed"].record["fillers"].get("mask")
    if filler not in (None, "mask"):
        yield f"{title}: the model has no MASK token, so masking uses {filler.upper()}."
    yield from skipped_methods(title, run["attributions"])
    yield from method_warnings(title, run["attributions"])
