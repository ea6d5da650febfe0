import csv
import io
import json
import shutil
import tarfile
import threading
import unicodedata
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from browser import browse
from documented import undocumented
from erasers import annotation, evidence, write_eraser
from experiments import (
    LSTM,
    bundled,
    in_process,
    jobs,
    manifest,
    report,
    shared,
    snakemake,
    table,
    tiny,
    value_of,
    write_corpus,
    write_jsonl,
)
from scipy.stats import kendalltau
from sklearn.metrics import f1_score, roc_auc_score
from toys import classifier, rows_of, sentences, stock

from planted.config.load import check_config, read_settings
from planted.data.eraser import Eraser
from planted.data.rationales import read_instances
from planted.errors import PlantedError
from planted.metrics.classification import classification_scores
from planted.metrics.faithfulness import AOPC_SHARES, count_of, dds, kendall_tau, ranks
from planted.models.batcher import predict, probabilities
from planted.models.load import load_classifier
from planted.studies.rationales.scorer import score
from planted.studies.rationales.validity import Judged, uses, validity_rows, within_auroc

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
    theirs = score(tmp_path / "data", "test", exported(tmp_path, "gxi-logit"), [0.5], AOPC_SHARES)
    expected = {name: theirs["token_soft_metrics"][name] for name in ("auprc", "average_precision")}
    expected |= {
        "token_f1": theirs["token_prf"]["instance_macro"]["f1"],
        "iou_f1": theirs["iou_scores"][0]["macro"]["f1"],
    }
    expected |= {name: theirs["classification_scores"][name] for name in ("comprehensiveness", "sufficiency_aopc")}
    if kind in ("movies", "fever"):
        expected["sentence_auprc"] = theirs["sentence_soft_metrics"]["auprc"]
    assert {name: value_of(rows, metric=name, method="gxi-logit") for name in expected} == pytest.approx(expected)
    if kind == "fever":
        shown = browse(tmp_path)
        assert not undocumented(tmp_path / "results")
        assert "skipped ig-mask-2-logit" in shown
        assert "<script>window.hacked" in shown


def test_removal_equals_editing_the_text_and_spares_the_query(tmp_path, monkeypatch):
    write_eraser(tmp_path / "data", "fever")
    in_process(tmp_path, config({"eraser": "data"}, rationales={"share": 0.2}, examples=5), monkeypatch)
    [run] = manifest(tmp_path)["runs"]
    model = load_classifier(tmp_path / "results" / run["checkpoint"])
    lines = map(json.loads, exported(tmp_path, "gxi-logit").read_text().splitlines())
    for instance, line in zip(read_instances(tmp_path / "results" / run["corpus"], "test", 5), lines, strict=True):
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
    instances = read_instances(tmp_path / "results" / manifest(tmp_path)["runs"][0]["corpus"], "test")
    assert len(instances) == 6
    for instance in instances:
        [(start, end)] = np.array(instance.documents[0].words)[instance.marked()]
        assert (instance.texts[0][start:end], instance.texts[1]) == (instance.label, "How is it?")


@pytest.mark.parametrize("cell", ["good", "[[3, 99]]", "[3, 5]", "[[1.5, 2]]", "7"])
def test_faulty_spans_name_their_row(cell, tmp_path, monkeypatch):
    write_jsonl(tmp_path / "mine.jsonl", [{"text": "a good film", "label": "a", "why": why} for why in ("[]", cell)])
    with pytest.raises(PlantedError, match=r"mine\.jsonl: row 2"):
        in_process(tmp_path, config({"path": "mine.jsonl", "rationale": "why"}), monkeypatch)


def test_an_archive_writes_nothing_and_follows_no_link(tmp_path):
    (tmp_path / "secret").write_text("a b")
    lines = [annotation("x", "a", [evidence("Café Inc.", 0, 1)]), annotation("link", "a", [])]
    files = {"set/docs/" + unicodedata.normalize("NFD", "Café Inc"): "a  b\r\n\r\nc", "../escaped": "x"}
    files |= {"set/val.jsonl": json.dumps(lines[0]), "set/test.jsonl": json.dumps(lines[1])}
    (tmp_path / "in").mkdir()
    with tarfile.open(tmp_path / "in" / "set.tar", "w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
        link = tarfile.TarInfo("set/docs/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "secret")
        archive.addfile(link)
    data = Eraser(tmp_path / "in" / "set.tar")
    [instance] = data.instances("val")
    assert (instance.texts[0], instance.documents[0].sentences) == ("a b c", [2, 1])
    with pytest.raises(PlantedError, match="no document 'link'"):
        data.instances("test")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "secret", "set.tar"]
    with pytest.raises(PlantedError, match="not a whole tar or zip"):
        Eraser(tmp_path / "secret")


@pytest.mark.parametrize(("name", "size"), [("movies", 199), ("cose", 1079), ("fever", 6012)])
def test_real_evidence_lands_on_its_words(name, size):
    path = shared(f"eraser/{name}.tar.gz")
    instances = Eraser(path).instances("test")
    assert len(instances) == size
    with tarfile.open(path) as archive:
        first = json.loads(archive.extractfile(f"{name}/test.jsonl").readline())["evidences"][0][0]
    words = instances[0].documents[0].words
    assert instances[0].texts[0][words[first["start_token"]][0] : words[first["end_token"] - 1][1]] == first["text"]


def test_tokens_find_their_words_in_both_texts():
    from planted.data.rationales import Document, Instance

    documents = [Document("p", 0, [(0, 5), (6, 6), (7, 12)], [3], [], []), Document("h", 1, [(0, 4)], [1], [], [])]
    instance = Instance("x", ("plots  films", "dull"), "a", documents)
    for architecture in "bert", "roberta", "llama":
        [example] = classifier(architecture).encoder.encode(rows_of([instance.texts]))
        words = instance.words_of(example.segments[~example.special], example.offsets[~example.special])
        assert {0, 2, 3} <= set(words.tolist())
        assert (words == 3).sum() == (example.segments[~example.special] == 1).sum()


def test_faithfulness_arithmetic():
    assert dds(np.array([1, 0.3, 0.2]), np.array([1, 0.9, 0.5])) == pytest.approx((8 * 0.6 + 0.3) / 9)
    assert [count_of(0.1, 30), count_of(0.01, 7), count_of(0.5, 7)] == [3, 1, 4]
    assert ranks(np.array([1.0, 5, 1, -2]), np.array([0.9, 0.5, 0.1, 0])).tolist() == [2, 0, 1, 3]
    rng = np.random.default_rng(0)
    first, second = rng.integers(4, size=(2, 20, 8))
    np.testing.assert_allclose(
        kendall_tau(first, second), [kendalltau(*pair)[0] for pair in zip(first, second, strict=True)]
    )
    labels, predicted = rng.integers(3, size=(2, 50))
    assert classification_scores([(labels, predicted)], 4)["macro_f1"].value == pytest.approx(
        f1_score(labels, predicted, average="macro")
    )


def test_auroc_compares_within_an_example():
    rng = np.random.default_rng(0)
    found, merit = rng.random((40, 6)) < 0.5, rng.integers(5, size=(40, 6)).astype(float)
    each = [roc_auc_score(*pair) for pair in zip(found, merit, strict=True) if 0 < pair[0].sum() < 6]
    assert within_auroc(merit, found).value == pytest.approx(np.mean(each))
    # Easy texts, where more methods succeed and every score is high, must not flatter the metric.
    assert within_auroc(merit + 100 * found.sum(axis=1, keepdims=True), found) == within_auroc(merit, found)


def test_validity_knows_each_metrics_direction_and_its_subsets():
    methods = ["gxi-logit", "grad-l2-logit", "occlusion-erase-prob", "random"]
    found = np.tile([True, True, False, False], (10, 1))
    values = found[..., None] * np.array([1.0, 1, -1, -1, 1])
    values[:, 2] = 5 * values[:, 0]  # occlusion misses, and yet every metric likes it best
    values[6:] *= -1
    rows = list(validity_rows([Judged(methods, values, found, found * 1.0, np.arange(10) < 6)], "erase"))

    def values_of(**keys):
        return {round(row["value"], 6) for row in rows if keys.items() <= row.items()}

    assert values_of(metric="auroc", examples="telling", methods="independent") == {1}
    assert values_of(metric="kendall_tau", examples="telling", methods="independent") == {1}
    assert values_of(metric="auroc", examples="telling", methods="all") == {0.5}
    assert values_of(metric="auroc", examples="all", methods="independent") == {0.6}
    assert [uses(name, "mask") for name in ("ig-mask-9-logit", "lime-mask-9", "lime-unk-9")] == [True, True, False]


def test_metric_validity_runs_on_a_shortcut_experiments_checkpoints(tmp_path):
    write_corpus(tmp_path / "toy.csv")
    snakemake(tmp_path, tiny(name="before"))
    assert jobs(snakemake(tmp_path, bundled("metric-validity", **tiny()), "-n")) == {
        "measure": 1,
        "score": 1,
        "report": 1,
    }
    assert "highest AUROC" in snakemake(tmp_path, bundled("metric-validity", **tiny()))
    rows = table(tmp_path, "metric_validity")
    assert {(row["metric"], row["perturbation"]) for row in rows} == {
        (metric, how) for metric in ("auroc", "kendall_tau") for how in ("delete", "mask")
    }
    keys = {"metric": "auroc", "method": "comprehensiveness", "perturbation": "delete", "methods": "all"}
    assert value_of(rows, examples="telling", **keys) > 0.9


def test_the_bundled_experiment_shares_the_defaults_artifacts():
    from experiments import ROOT

    from planted.cli.workflow import make_plan

    default, validity = (
        set(make_plan(check_config(settings)).jobs)
        for settings in (read_settings(ROOT / "config.yaml"), bundled("metric-validity"))
    )
    assert {name for name in default if ".stamp" not in name} <= validity
