"""The report stage. It reads tables and runs no model."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow.compute as pc

from planted.data.rationales import read_instances
from planted.report.exports import to_latex
from planted.report.tables import in_words, pivot, pooled
from planted.store.files import read_record, read_table
from planted.store.jobs import Job
from planted.studies.page import Page
from planted.studies.rationales.layout import FAITHFULNESS_NAMES, by_method, lacking
from planted.studies.rationales.validity_report import write_validity
from planted.studies.tables import Rows, grouped

_AGREEMENT = {"auprc": "AUPRC", "average_precision": "Average precision", "token_f1": "Token F1", "iou_f1": "IOU F1"}
_AGREEMENT |= {"sentence_auprc": "Sentence AUPRC", "sentence_average_precision": "Sentence AP"}
_MAX_EXAMPLES, _MAX_WORDS = 10, 60_000  # for each run, and for the page


def run(job: Job) -> None:
    page = Page(job)
    (write_validity if page.config["rationales"]["truth"] == "planted" else _human)(page)


def _human(page: Page) -> None:
    scores = pooled(page.table("rationales"))
    cells = {f"{model} on {dataset}": rows for (dataset, model), rows in grouped(scores, "dataset", "model").items()}
    names = {"accuracy": "Accuracy", "macro_f1": "Macro F1"}
    title_of = "{model} on {dataset}".format_map
    accuracy = pivot(
        "On the whole test split", "Model", scores, title_of, lambda row: names.get(row["metric"]), digits=3
    )
    agreement = [by_method(f"Agreement: {title}", rows, _AGREEMENT) for title, rows in cells.items()]
    faithfulness = [by_method(f"Faithfulness: {title}", rows, FAITHFULNESS_NAMES) for title, rows in cells.items()]
    page.downloads["tables.tex"] = to_latex([table.latex() for table in (accuracy, *agreement, *faithfulness)])
    runs = [own[0] for own in grouped(page.runs, "dataset", "model").values()]
    page.write(
        "rationales.html",
        [_leaders(title, rows) for title, rows in cells.items()],
        accuracy=accuracy,
        agreement=agreement,
        faithfulness=faithfulness,
        notes=[note for run in runs for note in _notes(page, run)],
        examples=[example for run in runs for example in _examples(page, run, _MAX_WORDS // len(runs))],
    )


def _leaders(title: str, rows: Rows) -> str:
    sentences = [f"{title}: accuracy {in_words(pooled(rows, metric='accuracy')[0])}."]
    for metric, name in ("average_precision", "Agreement (average precision)"), ("dds", "Faithfulness (DDS)"):
        if own := pooled(rows, metric=metric):
            best = max(own, key=itemgetter("value"))
            chance = "".join(f"; random has {row['value']:.2f}" for row in pooled(own, method="random"))
            sentences.append(f"{name} is highest for {best['method']}, at {in_words(best)}{chance}.")
    return " ".join(sentences)


def _notes(page: Page, run: dict[str, Any]) -> Iterator[str]:
    corpus, share = read_record(page.root / run["corpus"]), read_record(page.root / run["perturbed"])["share"]
    sizes, title = corpus["sizes"], f"{run['model']} on {run['dataset']}"
    left_out = "".join(f" Left out {count:,} row(s): {reason}." for reason, count in corpus["dropped"].items())
    yield (
        f"{title}: {min(page.config['examples'], sizes['test']):,} of {sizes['test']:,} test examples are explained, "
        f"each of them whole. A hard rationale is the top {share:.1%} of the words.{left_out}"
    )
    yield from lacking(page, run)


def _examples(page: Page, run: dict[str, Any], room: int) -> Iterator[dict[str, Any]]:
    corpus = read_record(page.root / run["corpus"])
    instances = read_instances(page.root / run["corpus"], "test", _MAX_EXAMPLES)
    table = read_table(page.root / run["perturbed"], ["example_id", "method", "scores", "target"])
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
