import io
import json
import re
import tarfile
import unicodedata

import pandas as pd
import pytest
from erasers import annotation, evidence
from experiments import shared, write_jsonl
from toys import classifier, rows_of

from planted.annotations.annotated import read_annotated
from planted.annotations.eraser import Eraser
from planted.annotations.eraser_writing import annotation_fields, document_records
from planted.annotations.rationales import Document, Instance
from planted.config.parts import Dataset
from planted.errors import PlantedError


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
    documents = [Document("p", 0, [(0, 5), (6, 6), (7, 12)], [3], [], []), Document("h", 1, [(0, 4)], [1], [], [])]
    instance = Instance("x", ("plots  films", "dull"), "a", documents)
    for architecture in "bert", "roberta", "llama":
        [example] = classifier(architecture).encoder.encode(rows_of([instance.texts]))
        words = instance.words_of(example.segments[~example.special], example.offsets[~example.special])
        assert {0, 2, 3} <= set(words.tolist())
        assert (words == 3).sum() == (example.segments[~example.special] == 1).sum()


def test_validation_is_cut_from_the_training_split_by_document(tmp_path):
    write_jsonl(tmp_path / "docs.jsonl", [{"docid": f"d{at}", "document": f"passage {at}"} for at in range(21)])
    questions = [annotation(f"q{at}", "ab"[at % 2], [evidence(f"d{at // 6}", 0, 1)], f"{at}?") for at in range(126)]
    write_jsonl(tmp_path / "val.jsonl", questions[:108])
    write_jsonl(tmp_path / "test.jsonl", questions[108:])
    splits = read_annotated(Dataset(name="d", eraser=str(tmp_path), train_split="val", max_test=10), None).splits
    documents = {name: {instance.texts[0] for instance in instances} for name, instances in splits.items()}
    assert documents["validation"].isdisjoint(documents["train"])
    assert {name: len(instances) for name, instances in splits.items()} == {"train": 96, "validation": 12, "test": 10}


def test_esnlis_stars_mark_the_words_that_its_own_numbers_name():
    path = shared("esnli/train_sample.csv")
    columns = {"text": ["Sentence1", "Sentence2"], "rationale": "Sentence1_marked_1, Sentence2_marked_1"}
    instances = read_annotated(Dataset(name="d", test=str(path), label="gold_label", **columns), None).splits["test"]
    rows = pd.read_csv(path, dtype=str)
    assert len(instances) == len(rows)
    for instance in instances:
        row = rows.iloc[int(instance.id.removeprefix("test-")) - 1]
        for text, document in zip(instance.texts, instance.documents, strict=True):
            starts = [document.words[word][0] for start, end in document.evidence for word in range(start, end)]
            numbers = re.findall(r"\d+", row[f"Sentence{document.segment + 1}_Highlighted_1"])
            expected = {int(number) % 2000 for number in numbers}  # a spreadsheet has read "4,5,3" as a date
            assert {len(text[: start + 1].split()) - 1 for start in starts} == expected


def test_a_training_split_of_one_document_is_refused_where_validation_must_be_cut_from_it(tmp_path):
    write_jsonl(tmp_path / "docs.jsonl", [{"docid": f"d{at}", "document": f"passage {at}"} for at in range(2)])
    questions = [annotation(f"q{at}", "ab"[at % 2], [evidence(f"d{at // 6}", 0, 1)], f"{at}?") for at in range(12)]
    write_jsonl(tmp_path / "val.jsonl", questions[:6])
    write_jsonl(tmp_path / "test.jsonl", questions[6:])
    with pytest.raises(PlantedError, match="all read one document"):
        read_annotated(Dataset(name="d", eraser=str(tmp_path), train_split="val"), None)


@pytest.mark.parametrize("name", ["movies", "cose", "fever", "multirc"])
def test_real_instances_are_written_so_that_they_read_back_the_same(name, tmp_path):
    instances = Eraser(shared(f"eraser/{name}.tar.gz")).instances("test")[:100]
    write_jsonl(tmp_path / "docs.jsonl", document_records(instances))
    write_jsonl(tmp_path / "test.jsonl", [{"annotation_id": each.id} | annotation_fields(each) for each in instances])
    assert Eraser(tmp_path).instances("test") == instances
