"""The study's page on human rationales. With planted shortcuts, the page of `validity_report` takes its place."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from planted.annotations.rationales import Instance, to_instances
from planted.config.schema import Config
from planted.metrics.grouping import Rows, grouped
from planted.report.page import Files, Page
from planted.report.tables import Table, in_words, pivot, pooled
from planted.store.files import Artifact
from planted.studies.rationales.records import SELECTED_SUFFIX, HumanRun
from planted.studies.rationales.report_parts import FAITHFULNESS_TITLES, method_table, run_warnings
from planted.studies.rationales.validity_report import validity_report

_ACCURACY_TITLES = {"accuracy": "Accuracy", "macro_f1": "Macro F1", "lead_over_guessing": "Lead over guessing"}
_AGREEMENT_TITLES = {
    "auprc": "AUPRC",
    "average_precision": "Average precision",
    "token_f1": "Token F1",
    "iou_f1": "IOU F1",
    "sentence_auprc": "Sentence AUPRC",
    "sentence_average_precision": "Sentence AP",
}
_HEADLINE_METRICS = {
    "average_precision": "Agreement (average precision)",
    "comprehensiveness_aopc": "Comprehensiveness (AOPC)",
    "dds": "Faithfulness (DDS)",
}
_BENCHMARK_TITLES = {  # the columns of ERASER's own tables
    "macro_f1": "Task F1",
    "accuracy": "Accuracy",
    "auprc": "AUPRC",
    "token_f1": "Token F1",
    "iou_f1": "IOU F1",
    "comprehensiveness_aopc": "Comp.",
    "sufficiency_aopc": "Suff.",
}
_MAX_EXAMPLES_PER_RUN = 10
_MAX_WORDS_PER_PAGE = 60_000


class _ShadedWord(NamedTuple):
    """A word of a heat map."""

    text: str
    score: float  # from -1 to 1
    is_marked: bool  # by people


@dataclass(frozen=True)
class _HeatMap:
    """One method's explanation of one example, as the page shows it."""

    menu: dict[str, str]  # the choices that bring it up
    label: str
    predicted: str
    query: str | None
    documents: list[list[_ShadedWord]]


def report(page: Page[Config, Any]) -> Files:
    """Returns the files of the study's page."""
    if page.config.plants_shortcuts:
        return validity_report(page)
    return _human_agreement_report(page)


def _human_agreement_report(page: Page[Config, HumanRun[Artifact]]) -> Files:
    """Returns the files of the page on how well the methods agree with people, and how faithful they are."""
    estimates = _without_guessers_faithfulness(pooled(page.table("rationales")))
    accuracy_table = pivot(
        "On the test split",
        "Model",
        estimates,
        row=lambda row: f"{row['model']} on {row['dataset']}",
        column=lambda row: _ACCURACY_TITLES.get(row["metric"]),
        digits=3,
    )
    findings = []
    agreement_tables = []
    faithfulness_tables = []
    for (dataset, model), rows in grouped(estimates, "dataset", "model").items():
        title = f"{model} on {dataset}"
        findings.append(_headline(title, rows))
        agreement_tables.append(method_table(f"Agreement: {title}", rows, _AGREEMENT_TITLES))
        if pooled(rows, metric="comprehensiveness"):
            faithfulness_tables.append(method_table(f"Faithfulness: {title}", rows, FAITHFULNESS_TITLES))
    benchmark_table = _benchmark_table(estimates)
    page.latex([benchmark_table, accuracy_table, *agreement_tables, *faithfulness_tables])

    notes: list[str] = []
    heat_maps: list[_HeatMap] = []
    runs = page.first_runs
    for run in runs:
        notes.extend(_notes(run, page.config))
        heat_maps.extend(_heat_maps(run, word_budget=_MAX_WORDS_PER_PAGE // len(runs)))
    return page.files(
        "rationales.html",
        findings,
        benchmark=benchmark_table,
        accuracy=accuracy_table,
        agreement=agreement_tables,
        faithfulness=faithfulness_tables,
        notes=notes,
        examples=heat_maps,
    )


def _without_guessers_faithfulness(estimates: Rows) -> Rows:
    """Leaves out the faithfulness of each model that is not shown to beat guessing. It has no reasons to reflect."""
    leads = pooled(estimates, metric="lead_over_guessing")
    guessers = {(lead["dataset"], lead["model"]) for lead in leads if lead["low"] <= 0}
    return [
        row
        for row in estimates
        if (row["dataset"], row["model"]) not in guessers or row["metric"] not in FAITHFULNESS_TITLES
    ]


def _benchmark_table(estimates: Rows) -> Table:
    """Returns a row for each data set, model and method, with the model's own scores beside each of its methods."""
    cells = []
    for rows in grouped(estimates, "dataset", "model").values():
        task_scores = [row for row in rows if row["method"] is None]
        for (method,), method_rows in grouped([row for row in rows if row["method"]], "method").items():
            cells += [row | {"method": method} for row in task_scores] + method_rows
    return pivot(
        "ERASER's table. Comprehensiveness and sufficiency are in their AOPC form",
        "Data, model and method",
        cells,
        row=lambda row: f"{row['dataset']}, {row['model']}, {row['method']}",
        column=lambda row: _BENCHMARK_TITLES.get(row["metric"]),
        order=list(_BENCHMARK_TITLES.values()),
        digits=3,
    )


def _headline(title: str, rows: Rows) -> str:
    """Returns sentences on one model's accuracy, and on its best methods for agreement and for faithfulness."""
    accuracy = pooled(rows, metric="accuracy")[0]
    lead = pooled(rows, metric="lead_over_guessing")[0]
    sentences = [
        f"{title}: accuracy {in_words(accuracy)}.",
        f"With the classes counted alike, its lead over guessing is {in_words(lead)}.",
    ]
    if not pooled(rows, metric="comprehensiveness"):
        sentences.append("It is not shown to beat guessing, so no faithfulness is given.")
    for metric, metric_title in _HEADLINE_METRICS.items():
        estimates = pooled(rows, metric=metric)
        if not estimates:
            continue
        best = max(estimates, key=itemgetter("value"))
        sentence = f"{metric_title} is highest for {best['method']}, at {in_words(best)}"
        chance = pooled(estimates, method="random")
        if chance:
            sentence += f"; random has {chance[0]['value']:z.2f}"
        sentences.append(f"{sentence}.")
    return " ".join(sentences)


def _notes(run: HumanRun[Artifact], config: Config) -> Iterator[str]:
    """Yields sentences on which of a run's examples were explained, and on what to bear in mind about its scores."""
    title = f"{run.model} on {run.dataset}"
    test_size = run.corpus.record["sizes"]["test"]
    examples = max(run.perturbed.table(["example_id"])["example_id"].to_pylist(), default=-1) + 1
    share = run.perturbed.record["share"]
    note = (
        f"{title}: {examples:,} of {test_size:,} test examples are explained, "
        f"each of them whole. A hard rationale is the top {share:.1%} of the words."
    )
    for reason, count in run.corpus.record["dropped"].items():
        note += f" Left out {count:,} row(s): {reason}."
    yield note

    [dataset] = [dataset for dataset in config.datasets if dataset.name == run.dataset]
    if dataset.max_test == test_size:
        yield f"{title}: the test examples are a random sample of the test split."
    if dataset.train_split:
        yield f"{title}: any training read the split `{dataset.train_split}`, less the documents that validate it."

    instances = to_instances(run.corpus, "test", examples)
    unmarked_count = sum(not instance.has_rationale() for instance in instances)
    if unmarked_count:
        yield f"{title}: {unmarked_count:,} of them have no human rationale. They count for faithfulness alone."
    if run.model.endswith(SELECTED_SUFFIX):
        yield (
            f"{title} reads only the words that a fixed list selects. The row `selection` is those words, and so is "
            "faithful by construction. Its hard rationales have as many words as are selected."
        )
    yield from run_warnings(run)


def _heat_maps(run: HumanRun[Artifact], word_budget: int) -> Iterator[_HeatMap]:
    """Yields each method's heat map of a run's first examples, and starts no example once the budget is spent."""
    corpus = run.corpus.record
    instances = to_instances(run.corpus, "test", _MAX_EXAMPLES_PER_RUN)
    table = run.perturbed.table(["example_id", "method", "scores", "target"])
    first_rows = table.filter(pc.field("example_id") < _MAX_EXAMPLES_PER_RUN).to_pylist()
    words_shown = 0
    for (example_id,), rows in grouped(first_rows, "example_id").items():
        instance = instances[example_id]
        for row in rows:
            yield _HeatMap(
                menu={"Model": f"{run.model} on {run.dataset}", "Example": instance.id, "Method": row["method"]},
                label=instance.label,
                predicted=corpus["labels"][row["target"]],
                query=None if corpus["layout"] == "documents" else instance.texts[1],
                documents=_shaded_documents(instance, np.array(row["scores"])),
            )
            words_shown += len(row["scores"])
        if words_shown >= word_budget:
            return


def _shaded_documents(instance: Instance, scores: np.ndarray) -> list[list[_ShadedWord]]:
    """Returns the words of each document, with their scores divided by the example's largest absolute score."""
    largest = np.abs(scores).max() or 1
    scaled_scores = (scores / largest).tolist()
    is_marked = instance.marked().tolist()
    documents = []
    word_number = 0
    for document in instance.documents:
        text = instance.texts[document.segment]
        words = []
        for start, end in document.words:
            words.append(_ShadedWord(text[start:end], scaled_scores[word_number], is_marked[word_number]))
            word_number += 1
        documents.append(words)
    return documents
