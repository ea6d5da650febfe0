import csv
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from browser import browse
from documented import undocumented
from erasers import write_eraser
from experiments import (
    LSTM,
    bundled,
    in_process,
    jobs,
    manifest,
    report,
    snakemake,
    table,
    tiny,
    value_of,
    write_corpus,
    write_jsonl,
)
from toys import biased, rows_of, sentences, stock

from planted.annotations.rationales import to_instances
from planted.config.load import check_config
from planted.errors import PlantedError
from planted.metrics.faithfulness import AOPC_SHARES
from planted.models.batcher import predict, probabilities
from planted.models.subjects.load import load_classifier
from planted.pipeline.plan import make_plan
from planted.store.files import Artifact
from planted.studies.rationales.eraser_results import read_scored
from planted.studies.rationales.scorer import score

METHODS = ["occlusion-erase-prob", "gxi-logit", "ig-mask-2-logit", "random"]


def config(dataset, model=None, **changes):
    model = model or LSTM | {"max_length": 40, "epochs": 12}
    datasets = [{"name": "toy", **dataset}]
    return {
        "name": "tiny",
        "study": "rationales",
        "datasets": datasets,
        "models": [model],
        "methods": METHODS,
    } | changes


def gold(folder):
    return report(folder) / "eraser-gold" / "toy" / "lstm" / "seed0"


def exported(folder, method):
    return report(folder) / "eraser" / "toy" / "lstm" / "seed0" / f"{method}.jsonl"


@pytest.mark.parametrize("kind", ["movies", "fever", "cose", "esnli"])
def test_each_layout_runs_and_the_scorer_agrees_on_the_export(kind, tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", kind, ("val", "test") if kind == "fever" else ("train", "val", "test"))
    in_process(tmp_path, config({"eraser": "data"} | ({"train_split": "val"} if kind == "fever" else {})), monkeypatch)
    rows = table(tmp_path, "rationales")
    assert value_of(rows, metric="accuracy") > 0.9
    if kind != "cose":  # there the choices alone decide
        assert value_of(rows, metric="average_precision", method=METHODS[0]) > 0.8
        assert value_of(rows, metric="dds", method=METHODS[0]) > value_of(rows, metric="dds", method="random") + 0.1
    theirs = score(*read_scored(tmp_path / "data", "test", exported(tmp_path, "gxi-logit")), [0.5], AOPC_SHARES)
    expected = {name: theirs["token_soft_metrics"][name] for name in ("auprc", "average_precision")}
    expected |= {
        "token_f1": theirs["token_prf"]["instance_macro"]["f1"],
        "iou_f1": theirs["iou_scores"][0]["macro"]["f1"],
    }
    expected |= {name: theirs["classification_scores"][name] for name in ("comprehensiveness", "sufficiency_aopc")}
    if kind == "esnli":  # half of its documents are unmarked, and the official scorer gives each of those 0.5
        expected["auprc"] = 2 * expected["auprc"] - 0.5
    if kind in ("movies", "fever"):
        expected["sentence_auprc"] = theirs["sentence_soft_metrics"]["auprc"]
    assert {name: value_of(rows, metric=name, method="gxi-logit") for name in expected} == pytest.approx(expected)
    if kind == "fever":
        shown = browse(tmp_path)
        assert not undocumented(tmp_path / "results")
        assert "skipped ig-mask-2-logit" in shown
        assert "<script>window.hacked" in shown


def test_an_export_of_part_of_a_split_comes_with_just_those_annotations(tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", "fever")
    limits = [{"examples": 3, "methods": "gxi-logit"}]
    in_process(tmp_path, config({"eraser": "data"}, examples=5, limits=limits), monkeypatch)
    for method, count in ("gxi-logit", 3), ("random", 5):
        results = exported(tmp_path, method)
        annotations, lines = read_scored(gold(tmp_path), method, results)
        assert len(annotations) == len(lines) == count
        on_whole_split = read_scored(tmp_path / "data", "test", results, partial=True)
        assert score(annotations, lines, [0.5], AOPC_SHARES) == score(*on_whole_split, [0.5], AOPC_SHARES)

    # The official reader fails on any other field.
    annotation = json.loads((gold(tmp_path) / "random.jsonl").read_text().splitlines()[0])
    assert set(annotation) == {"annotation_id", "query", "classification", "docids", "evidences"}
    offsets = {"start_token", "end_token", "start_sentence", "end_sentence"}
    assert set(annotation["evidences"][0][0]) == {"docid", "text", *offsets}


def test_removal_equals_editing_the_text_and_spares_the_query(tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", "fever")
    in_process(tmp_path, config({"eraser": "data"}, rationales={"share": 0.2}, examples=5), monkeypatch)
    [run] = manifest(tmp_path)["runs"]
    model = load_classifier(tmp_path / "results" / run["checkpoint"])
    lines = map(json.loads, exported(tmp_path, "gxi-logit").read_text().splitlines())
    for instance, line in zip(
        to_instances(Artifact(tmp_path / "results" / run["corpus"]), "test", 5), lines, strict=True
    ):
        words = np.array(instance.texts[0].split(" "))
        top = np.zeros(len(words), dtype=bool)
        top[np.argsort(line["rationales"][0]["soft_rationale_predictions"])[-int(np.ceil(len(words) / 5)) :]] = True
        edited = rows_of([(" ".join(words[keep]), instance.texts[1]) for keep in (~top, top)])
        found = [list(line[f"{name}_classification_scores"].values()) for name in ("comprehensiveness", "sufficiency")]
        np.testing.assert_allclose(found, probabilities(predict(model, model.encoder.encode(edited))), atol=1e-4)


def test_a_fine_tuned_model_needs_no_train_split_and_an_archive_may_be_a_url(tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", "fever", ("val", "test"), 20)
    shutil.make_archive(tmp_path / "fever", "gztar", tmp_path, "data")
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "model")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(PlantedError, match="Cannot download"):
            in_process(tmp_path, config({"eraser": f"{address}/none.tar.gz"}), monkeypatch)
        dataset = {"eraser": f"{address}/fever.tar.gz"}
        in_process(tmp_path, config(dataset, {"name": "mine", "fine_tuned": "model"}, examples=3), monkeypatch)
        server.shutdown()
    assert {row["n"] for row in table(tmp_path, "rationales")} == {20, 3}
    [run] = manifest(tmp_path)["runs"]
    first = load_classifier(tmp_path / "results" / run["checkpoint"])
    again = {"name": "again", "fine_tuned": f"results/{run['checkpoint']}", "max_length": 60}
    in_process(tmp_path, config(dataset, again, examples=3), monkeypatch)
    second = load_classifier(tmp_path / "results" / manifest(tmp_path)["runs"][0]["checkpoint"])
    assert (first.columns, second.columns, second.encoder.max_length) == ([0, 2], [0, 2], 60)
    with pytest.raises(PlantedError, match="train_split"):
        in_process(tmp_path, config(dataset), monkeypatch)


def test_a_fine_tuned_model_with_swapped_labels_is_refused(tmp_path, monkeypatch):
    parts, rows = biased()
    for part in parts:
        part.save_pretrained(tmp_path / "model")
    write_jsonl(tmp_path / "mine.jsonl", [row | {"why": [[0, 1]]} for row in rows])
    model = {"name": "mine", "fine_tuned": "model", "labels": {"bad": "good", "good": "bad"}}
    with pytest.raises(PlantedError, match="labels seem to be swapped"):
        in_process(tmp_path, config({"path": "mine.jsonl", "rationale": "why"}, model, examples=2), monkeypatch)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_table_with_character_spans_keeps_its_offsets(suffix, tmp_path, monkeypatch):
    rows = []
    for index, text in enumerate(sentences(60)):
        lead, cue = f"  e\u0301\xa0\r\n{text} ", ("awful", "great")[index % 2]
        rows.append({"text": f"{lead}{cue}!", "label": cue, "why": [[len(lead), len(lead) + 5]], "ask": "How is it?"})
    file = tmp_path / f"mine.{suffix}"
    if suffix == "csv":
        with file.open("w", newline="") as handle:
            csv.writer(handle).writerows([rows[0], *(row.values() for row in rows)])
    else:
        write_jsonl(file, rows) if suffix == "jsonl" else pq.write_table(pa.Table.from_pylist(rows), file)
    in_process(tmp_path, config({"path": file.name, "rationale": "why", "query": "ask"}, LSTM), monkeypatch)
    instances = to_instances(Artifact(tmp_path / "results" / manifest(tmp_path)["runs"][0]["corpus"]), "test")
    assert len(instances) == 6
    for instance in instances:
        [(start, end)] = np.array(instance.documents[0].words)[instance.marked()]
        assert (instance.texts[0][start:end], instance.texts[1]) == (instance.label, "How is it?")
    results = exported(tmp_path, "random")
    annotations, _ = read_scored(gold(tmp_path), "random", results)
    for instance in instances:
        assert annotations[instance.id].marked().tolist() == instance.marked().tolist()
        assert annotations[instance.id].texts[1] == "How is it?"


@pytest.mark.parametrize("cell", ["good", "[[3, 99]]", "[3, 5]", "[[1.5, 2]]", "7"])
def test_faulty_spans_name_their_row(cell, tmp_path, monkeypatch):
    write_jsonl(tmp_path / "mine.jsonl", [{"text": "a good film", "label": "a", "why": why} for why in ("[]", cell)])
    with pytest.raises(PlantedError, match=r"mine\.jsonl: row 2"):
        in_process(tmp_path, config({"path": "mine.jsonl", "rationale": "why"}), monkeypatch)


def test_metric_validity_runs_on_a_shortcut_experiments_checkpoints(tmp_path):
    write_corpus(tmp_path / "toy.csv")
    snakemake(tmp_path, tiny(name="before"))
    assert jobs(snakemake(tmp_path, bundled("metric-validity", **tiny(battery=None, seeds=[0])), "-n")) == {
        "measure": 1,
        "score": 1,
        "report": 1,
    }
    assert "With k known" in snakemake(tmp_path, bundled("metric-validity", **tiny(battery=None, seeds=[0])))
    rows = table(tmp_path, "metric_validity")
    assert {(row["metric"], row["perturbation"]) for row in rows} == {
        (metric, how) for metric in ("auroc", "kendall_tau") for how in ("delete", "mask")
    }
    keys = {"metric": "auroc", "method": "comprehensiveness", "perturbation": "delete", "methods": "all"}
    assert value_of(rows, examples="telling", **keys) > 0.9


def test_a_placebo_plans_nothing_that_the_scores_do_not_need(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "toy.csv")
    config = bundled(
        "metric-validity", **tiny(battery=None, seeds=[0], shortcuts=[{"kind": "single_token", "placebo": True}])
    )
    planned = make_plan(check_config(config)).jobs
    assert sum(jobs(snakemake(tmp_path, config, "--dry-run")).values()) == len(planned)


def test_records_without_a_rationale_are_counted_apart(tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", "movies")
    file = tmp_path / "data" / "test.jsonl"
    records = [json.loads(line) for line in file.read_text().splitlines()][:8]
    write_jsonl(file, [record | ({"evidences": []} if at % 2 else {}) for at, record in enumerate(records)])
    in_process(tmp_path, config({"eraser": "data"}, methods=METHODS[:1]), monkeypatch)
    rows = {row["metric"]: row for row in table(tmp_path, "rationales") if row["method"] and row["seed"] is None}
    assert (rows["auprc"]["n"], rows["token_f1"]["n"], rows["dds"]["n"]) == (4, 4, 8)
    assert rows["auprc"]["value"] > 0.8
    assert "4 of them have no human rationale" in (report(tmp_path) / "index.html").read_text()


def test_a_selection_is_all_that_its_model_reads(tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", "movies")
    in_process(
        tmp_path, config({"eraser": "data"}, rationales={"select_then_predict": True}, methods=["random"]), monkeypatch
    )
    rows = [row for row in table(tmp_path, "rationales") if row["model"] == "lstm.selected"]
    assert value_of(rows, metric="accuracy") > 0.9
    assert value_of(rows, method="selection", metric="sufficiency") == pytest.approx(0, abs=1e-6)
    chosen, drawn = (value_of(rows, method=name, metric="comprehensiveness") for name in ("selection", "random"))
    assert chosen > 5 * abs(drawn)
    assert value_of(rows, method="random", metric="sufficiency") > chosen / 2


def test_ids_that_are_numbers_are_exported_as_numbers(tmp_path, monkeypatch):
    """As in BoolQ, whose evidence has no sentence offsets either."""
    write_eraser(tmp_path / "set", "fever")
    for file in (tmp_path / "set").glob("*.jsonl"):
        lines = [json.loads(line) | {"annotation_id": at} for at, line in enumerate(file.read_text().splitlines())]
        for line in lines:
            line["evidences"][0][0] |= {"start_sentence": -1, "end_sentence": -1}
        write_jsonl(file, lines)
    models = [LSTM | {"max_epochs": 2}]
    config = {"study": "rationales", "datasets": [{"name": "d", "eraser": "set"}], "models": models}
    in_process(tmp_path, config | {"name": "tiny", "methods": ["random"], "examples": 20}, monkeypatch)
    [export] = (tmp_path / "results/reports/tiny/eraser").rglob("random.jsonl")
    assert sorted(json.loads(line)["annotation_id"] for line in export.read_text().splitlines()) == [*range(20)]


def test_limits_set_each_methods_examples_and_a_guessing_model_gets_no_faithfulness(tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", "movies")
    learner = LSTM | {"max_length": 40, "epochs": 12}
    guesser = LSTM | {"name": "guesser", "epochs": 1, "learning_rate": 1e-9}
    limits = [{"examples": 5, "methods": "gxi-*"}, {"examples": 0, "models": "unused"}]
    changes = {"models": [learner, guesser, LSTM | {"name": "unused"}], "limits": limits, "rationales": {"dds": False}}
    in_process(tmp_path, config({"eraser": "data"}, methods=["gxi-logit", "random"], **changes), monkeypatch)
    rows = [row for row in table(tmp_path, "rationales") if row["seed"] is None]
    sizes = {row["method"]: row["n"] for row in rows if (row["model"], row["metric"]) == ("lstm", "comprehensiveness")}
    assert sizes == {"gxi-logit": 5, "random": 20}
    assert {row["model"] for row in rows if row["metric"] == "auprc"} == {"lstm", "guesser"}
    assert {row["model"] for row in rows if row["metric"] == "lead_over_guessing" and row["low"] <= 0} == {"guesser"}
    assert "dds" not in {row["metric"] for row in rows}
    assert len(exported(tmp_path, "gxi-logit").read_text().splitlines()) == 5
    page = browse(tmp_path)
    assert {line.split()[0] for line in page.splitlines() if "not shown to beat guessing" in line} == {"guesser"}
    assert ("Faithfulness: lstm" in page, "Faithfulness: guesser" in page) == (True, False)
