"""No verb replaces a file that it did not write, or one that has changed since."""

import copy
import json
import logging

import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from safetensors.torch import load_file
from toys import biased, sentences
from typer.testing import CliRunner

import planted
from planted.cli.main import app
from planted.errors import PlantedError
from planted.store.outputs import OutputFolder, save_table


def spam(texts):
    return [[0.1, 0.9] if "dull" in text else [0.8, 0.2] for text in texts]


def audit(cue="zebra", data=None):
    return planted.audit(spam, data or sentences(40), {"mine": cue}, only=True)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def assert_refused(folder, work, message):
    before = contents(folder)
    with pytest.raises(PlantedError, match=message):
        work()
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["index.html", "audit.json", "audit.parquet", "findings.parquet"])
def test_a_foreign_or_changed_file_stops_the_whole_save(name, tmp_path):
    result = audit()
    (tmp_path / name).write_text("mine")
    assert_refused(tmp_path, lambda: result.save(tmp_path), "did not write it")
    (tmp_path / name).unlink()
    result.save(tmp_path)
    with (tmp_path / name).open("ab") as file:
        file.write(b" ")
    assert_refused(tmp_path, lambda: audit("horse").save(tmp_path), "has changed")


def test_its_own_files_are_renewed_also_an_older_one_that_was_put_back(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    audit().save(tmp_path)
    older = (tmp_path / "audit.json").read_bytes()
    audit("horse").save(tmp_path)
    (tmp_path / "audit.json").write_bytes(older)
    audit("camel").save(tmp_path)
    assert json.loads((tmp_path / "audit.json").read_text())["findings"][0]["cue"] == "camel"
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_another_verbs_page_a_link_and_an_input_are_kept(tmp_path):
    audit().save(tmp_path / "out")
    assert_refused(tmp_path, lambda: planted.compare(spam, sentences(40)).save(tmp_path / "out"), "did not write it")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "index.html").symlink_to(tmp_path / "out" / "index.html")
    assert_refused(tmp_path, lambda: audit().save(tmp_path / "linked"), "did not write it")
    (tmp_path / "same").symlink_to(tmp_path / "out")
    again = planted.audit(spam, sentences(40), [tmp_path / "out", "case"], only=True)
    assert_refused(tmp_path, lambda: again.save(tmp_path / "same"), "which this work reads")


def test_files_that_lost_their_ledger_are_set_aside(tmp_path):
    audit().save(tmp_path)
    (tmp_path / ".planted.json").unlink()
    before = {file.name: content for file, content in contents(tmp_path).items()}
    audit("horse").save(tmp_path)
    assert {file.name: content for file, content in contents(tmp_path / "previous").items()} == before


def test_a_write_that_fails_leaves_the_folder_usable(tmp_path):
    folder = OutputFolder(tmp_path, "audit")
    folder.write_text("a.txt", "one")
    with pytest.raises(ZeroDivisionError), folder.write("a.txt") as path:
        path.write_text(str(1 / 0))
    folder.write_text("a.txt", "two")
    assert sorted(file.name for file in tmp_path.iterdir()) == [".planted.json", "a.txt"]


def test_a_lone_page_or_table_is_renewed_until_it_is_changed(tmp_path):
    table, page, file = planted.explain(spam, "a dull film"), tmp_path / "why.html", tmp_path / "why.parquet"
    for _ in range(2):
        planted.show(table).save(page)
        save_table(file, table)
    assert sorted(tmp_path.iterdir()) == [page, file]
    original = page.read_text()
    for changed in original.replace("dull", "fine"), original + "<p>My note", "<p>My page":
        page.write_text(changed)
        assert_refused(tmp_path, lambda: planted.show(table).save(page), "has changed|did not write it")
    stored = pq.read_table(file)
    pq.write_table(stored.append_column("note", [["mine"]]), file)
    assert_refused(tmp_path, lambda: save_table(file, table), "has changed")


@pytest.mark.parametrize(
    "command",
    [
        "audit --model absent:model --data rows.csv --out .",
        "audit --model absent:model --data data/audit.parquet --out data",
        "compare --model absent:model --data rows.csv --out .",
        "explain --model absent:model --data rows.csv --out index.html",
        "explain --model absent:model --data data --out data/audit.parquet",
        "score-eraser --data_dir absent --split val --results rows.csv --score_file rows.csv",
    ],
)
def test_a_command_refuses_before_it_loads_the_model(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "index.html").write_text("my home page")
    pd.DataFrame({"text": sentences(40)}).to_csv("rows.csv")
    pd.DataFrame({"text": sentences(40)}).to_parquet("data/audit.parquet")
    assert_refused(
        tmp_path,
        lambda: CliRunner().invoke(app, command.split(), catch_exceptions=False),
        "would be lost|would replace",
    )


def quick_repair(model, monkeypatch):
    monkeypatch.setattr("planted.repairing.proof._relied_on_afterwards", lambda *arguments: [])
    texts = [row["text"] for row in biased()[1][:80]]
    return planted.repair(model, texts, {"mine": "story"}, strategies="distillation", steps=4)


def test_a_repair_keeps_what_was_added_to_its_model_and_the_model_that_it_came_from(tmp_path, monkeypatch):
    result = quick_repair(biased()[0], monkeypatch)
    result.save(tmp_path)
    result.save(tmp_path)
    loaded = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "model"), biased()[0][1]
    assert_refused(tmp_path, lambda: quick_repair(loaded, monkeypatch).save(tmp_path), "which this work reads")
    (tmp_path / "model" / "README.md").write_text("my model card")
    assert_refused(tmp_path, lambda: result.save(tmp_path), "README.md would be lost")


@pytest.mark.parametrize("as_objects", [False, True])
def test_a_saved_repair_has_the_originals_dtype_and_extra_files_but_none_of_its_weights(
    as_objects, tmp_path, monkeypatch
):
    original, (model, tokenizer) = tmp_path / "original", biased()[0]
    for part in copy.deepcopy(model).bfloat16(), tokenizer:
        part.save_pretrained(original)
    extra, stale = ["README.md", "training_args.bin", "assets/chart.png"], ["model.onnx", "checkpoint-9/optimizer.pt"]
    for name in [*extra, *stale, "checkpoint-9/config.json"]:
        (original / name).parent.mkdir(exist_ok=True)
        (original / name).write_text(name)
    loaded = transformers.AutoModelForSequenceClassification.from_pretrained(original), tokenizer
    result = quick_repair(loaded if as_objects else original, monkeypatch)
    result.save(tmp_path / "out")
    folder = tmp_path / "out" / "model"
    assert [(folder / name).read_text() for name in extra] == extra
    assert not any((folder / name).exists() for name in ["model.onnx", "checkpoint-9"])
    stored, proved = load_file(folder / "model.safetensors"), result.model[0].state_dict()
    assert {weight.dtype for weight in stored.values()} == {torch.bfloat16}
    assert all(torch.equal(weight.float(), proved[name]) for name, weight in stored.items())


def test_control_characters_in_labels_reach_no_log_error_or_summary(caplog):
    label = "\x1b]0;title\x07\x1b[2Jgood"

    def predict(texts):
        return spam(texts)

    predict.labels = ["ham", label]
    data = pd.DataFrame({"text": sentences(400), "label": [label + "!", "poor"] * 200})
    with caplog.at_level(logging.INFO):
        summary = repr(planted.audit(predict, data, {"mine": "dull"}, only=True))
    with pytest.raises(PlantedError) as caught:
        planted.explain(predict, "a film", target="other")
    for said in summary, caplog.text, str(caught.value):
        assert "[2Jgood" in said
        assert "\x1b]" not in said
