import shutil
from itertools import product

import numpy as np
import pytest
import torch
from browser import browse
from documented import example, undocumented
from experiments import (
    LSTM,
    ROOT,
    bundled,
    in_process,
    manifest,
    report,
    snakemake,
    table,
    value_of,
    write_corpus,
    write_jsonl,
)
from toys import classifier, rows_of, sentences, stock

from planted.config.load import read_settings
from planted.errors import PlantedError
from planted.models.batcher import predict
from planted.store.files import check_folder, read_table
from planted.studies.interactions import relations, verification


def spanex_fixture(labels):
    """In SpanEx's format. The relations are model-labelled: they were written for this test, by no annotator."""
    spans = {"start_premise": 4, "end_premise": 8, "start_hypothesis": 7, "end_hypothesis": 11}
    relations = [
        {"id": "1", "level": "low", "labels": ["Antonym"] * 3, "annotators": [0, 1, 2], **spans},
        {"id": "2", "level": "high", "labels": ["Synonym", "Synonym-SYSTEM-x"], "annotators": [0, 1], **spans},
        {"id": "3", "level": "low", "labels": ["Dangler-SYSTEM-HYPOTHESIS"], "annotators": [0], **spans}
        | {"start_premise": None, "end_premise": None},
        {"id": "151166_0", "level": "low", "labels": ["Dropped"], "annotators": [0], **spans},
    ]
    return [
        {
            "premise": f"the good {text}",
            "hypothesis": "it was dull <b>",
            "label": labels[at % 3],
            "relations": relations,
        }
        for at, text in enumerate(sentences(6, longest=4))
    ]


@pytest.mark.parametrize("labels", [("entailment", "neutral", "contradiction"), ("supports", "refutes", "nei")])
def test_spanex_runs_with_a_fine_tuned_model_and_the_docs_own_method(labels, tmp_path, monkeypatch):
    write_jsonl(tmp_path / "spanex.jsonl", spanex_fixture(labels))
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "model")
    code = example("my_pairs.py")
    (tmp_path / "my_pairs.py").write_text(code)
    model = {"name": "m", "fine_tuned": "model", "labels": dict(zip(labels, ["bad", "fair", "good"], strict=True))}
    config = bundled("interactions", datasets=[{"name": "x", "spanex": "spanex.jsonl"}], models=[model])
    config |= {
        "seeds": [0],
        "interactions": {"planted": False},
        "methods": ["louvain-mix", "occlusion-mask", "my_pairs:similar"],
    }
    in_process(tmp_path, config, monkeypatch)
    rows = table(tmp_path, "interactions")
    assert {row["relation"] for row in rows} == {None, "Antonym", "Synonym", "Dangler-SYSTEM-HYPOTHESIS"}
    assert {row["agreement"] for row in rows} == {None, 1, 3}
    assert {row["method"] for row in rows if row["top"] is None} == {
        None,
        "human",
        "automatic",
        "random-phrase",
        "part-phrase",
    }

    texts = [(each["premise"], each["hypothesis"]) for each in spanex_fixture(labels)]
    masked = [(first.replace("good", "[MASK]", 1), second.replace("dull", "[MASK]")) for first, second in texts]
    plain = classifier("bert")
    before, after = (
        torch.tensor(predict(plain, plain.encoder.encode(rows_of(each)))).softmax(1) for each in (texts, masked)
    )
    drop = float((before - after).gather(1, before.argmax(1, keepdim=True)).mean())
    keys = {"method": "human", "relation": "Antonym", "level": None}
    assert value_of(rows, metric="comprehensiveness", **keys) == pytest.approx(drop, abs=1e-5)
    assert value_of(rows, metric="comprehensiveness_normalised", **keys) == pytest.approx(drop / 2, abs=1e-5)
    assert 0 <= value_of(rows, method="my_pairs:similar", top=5, label=None, metric="overlap_recall") <= 1
    assert value_of(table(tmp_path, "annotators"), method="exact", level="low", metric="marked_by_3") == 1
    assert "human, Antonym" in browse(tmp_path)
    assert not undocumented(tmp_path / "results")


def test_the_stored_results_of_the_removed_pair_rule_open_and_outlive_a_new_run(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "tests" / "stored" / "format-1-studies", tmp_path / "copy")
    artifacts = [folder / "results" / name for name in manifest(folder, "interactions")["artifacts"]]
    assert any("/pair/" in path.as_posix() for path in artifacts)
    scores = table(folder, "interactions", "interactions")
    assert {row["shortcut"] for row in scores} == {"pair"}

    config = read_settings(folder / "interactions.yaml") | {"name": "tiny", "methods": ["random"]}
    in_process(folder, config, monkeypatch)
    assert {row["shortcut"] for row in table(folder, "verification")} == set(relations.KINDS)
    assert table(folder, "interactions", "interactions") == scores
    for path in artifacts:
        assert check_folder(path)["format"] == 1 if path.is_dir() else read_table(path).column_names


def test_single_texts_are_refused_before_any_training(tmp_path, monkeypatch):
    write_corpus(tmp_path / "toy.csv", 100, ["it"])
    config = bundled("interactions", datasets=[{"name": "toy", "path": "toy.csv"}], models=[LSTM])
    with pytest.raises(PlantedError, match="needs sentence pairs"):
        in_process(tmp_path, config | {"interactions": {"perturbation": True, "planted": False}}, monkeypatch)
    assert not list(tmp_path.glob("results/checkpoints/*/*/*/*"))


def toy_experiment(folder, **changes):
    write_corpus(folder / "toy.csv", 100, ["it"])
    datasets = [{"name": "toy", "path": "toy.csv"}]
    return bundled("interactions", datasets=datasets, models=[LSTM | {"max_epochs": 2}], examples=6, **changes)


def test_an_unverified_run_gets_no_scores(tmp_path):
    snakemake(tmp_path, toy_experiment(tmp_path, seeds=[0], methods=["occlusion-erase"]))
    assert not table(tmp_path, "interactions")
    assert "Left out as unverified" in (report(tmp_path) / "index.html").read_text()


def test_the_bundled_experiment_scores_the_texts_on_which_the_table_holds(tmp_path, monkeypatch):
    def pass_all(model, examples):
        return verification.ExampleChecks(*np.ones((2, len(examples)), bool))

    # Training until it holds takes minutes, so every text is let through. The methods still run on the real network.
    monkeypatch.setattr(verification, "check_examples", pass_all)
    methods = ["occlusion-erase", "sieve", "random"]
    in_process(tmp_path, toy_experiment(tmp_path, seeds=[0, 1], methods=[*methods, "louvain-weight"]), monkeypatch)
    rows = [row for row in table(tmp_path, "interactions") if row["seed"] is None and row["metric"] == "precision"]
    assert {(row["shortcut"], row["method"], row["n"]) for row in rows} == set(product(relations.KINDS, methods, [4]))
    assert "skipped louvain-weight" in (report(tmp_path) / "findings.json").read_text()
    assert "Planted relations" in browse(tmp_path)
    assert not undocumented(tmp_path / "results")


def test_pairs_are_scored_against_highlighted_words(tmp_path, monkeypatch):
    for part in stock("bert"):
        part.save_pretrained(tmp_path / "model")
    pairs = [{"a": f"good {text}", "b": "was dull", "label": "xyz"[at % 3]} for at, text in enumerate(sentences(6))]
    write_jsonl(tmp_path / "pairs.jsonl", [pair | {"c": f"*good*{pair['a'][4:]}", "d": "was *dull*"} for pair in pairs])
    dataset = {"name": "x", "test": "pairs.jsonl", "text": ["a", "b"], "rationale": "c, d"}
    model = {"name": "m", "fine_tuned": "model", "labels": {"x": "bad", "y": "fair", "z": "good"}}
    config = bundled("interactions", datasets=[dataset], models=[model], seeds=[0], methods=["occlusion-mask"])
    in_process(tmp_path, config | {"interactions": {"planted": False, "perturbation": True}}, monkeypatch)
    [run] = manifest(tmp_path)["runs"]
    hits = []
    for found in read_table(tmp_path / "results" / run["interactions"][0]).to_pylist():
        first, _, second, _ = found["spans"][0]
        hits += [first == 0, found["words"][second] == "dull"]
    keys = {"method": "occlusion-mask", "top": 1, "label": None}
    for metric in "highlight_precision", "highlight_recall":
        assert value_of(table(tmp_path, "interactions"), metric=metric, **keys) == pytest.approx(np.mean(hits))
