"""Every format gives the same corpus, and the limits hold."""

import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import tracemalloc
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import ClassLabel, Dataset, DatasetDict
from experiments import jobs, planted
from pyarrow import feather
from tabular import delimited, pairs, read, workbook

from planted.annotations.marked import read_marked
from planted.config import parts
from planted.data import limits
from planted.data.corpus import read_corpus
from planted.data.frames import sheet_of
from planted.errors import PlantedError

WORDS = [
    "film",
    "dull",
    "café",
    "NA",
    "007",
    '"so"',
    'half"',
    "a,b",
    "x;y",
    "=1+1",
    "好",
    "it's",
    "C:\\dir",
    "a|b",
    "😀",
]
LABELS = [["neg", "pos"], ["0", "1", "2"], ["-1", "1"], ["very_bad", "fair", "good"]]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def records(rows):
    return [{"text": text, "label": label} for text, label in rows]


def table(rows):
    return pa.Table.from_pylist(records(rows))


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def saved(write):
    write(sink := io.BytesIO())
    return sink.getvalue()


def zipped(files):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def tarred(name, content):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w:gz") as archive:
        (member := tarfile.TarInfo(name)).size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return sink.getvalue()


def stream(rows):
    with pa.ipc.new_stream(sink := io.BytesIO(), table(rows).schema) as writer:
        writer.write_table(table(rows), max_chunksize=7)
    return sink.getvalue()


def spark(rows):
    def cell(text):
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"'

    return "".join(f"{cell(text)},{label}\n" for text, label in rows)


def task(text, *labels, spans=()):
    marks = [{"value": {"start": start, "end": end, "labels": ["why"]}} for start, end in spans]
    answers = [{"result": [{"from_name": "mood", "value": {"choices": [label]}}, *marks]} for label in labels]
    return {"id": 1, "data": {"text": text}, "annotations": answers, "predictions": []}


def shards(rows, write, suffix):
    files = {f"part-{at}.{suffix}": write(rows[start : start + 11]) for at, start in enumerate(range(0, len(rows), 11))}
    return files | {"_SUCCESS": "", ".part-0.crc": "\0\1", "README.md": "# About"}


FORMATS = {
    "a.csv": delimited,
    "a.tsv": lambda rows: delimited(rows, delimiter="\t"),
    "excel.csv": lambda rows: delimited(rows, delimiter=";", lineterminator="\r\n").encode("utf-16"),
    "bare.csv": lambda rows: delimited(rows, header=None),
    "spark.csv": lambda rows: "text,label\n" + spark(rows),
    "sql.csv": lambda rows: delimited([("----", "-----"), *rows]),
    "a.csv.gz": lambda rows: gzip.compress(delimited(rows).encode()),
    "a.csv.bz2": lambda rows: bz2.compress(delimited(rows).encode()),
    "a.csv.xz": lambda rows: lzma.compress(delimited(rows).encode()),
    "a.jsonl.zst": lambda rows: pa.compress(lines(records(rows)).encode(), "zstd", asbytes=True),
    "a.json": lambda rows: json.dumps(records(rows), indent=1),
    "a.xlsx": lambda rows: workbook(Data=[("text", "label"), *rows]),
    "a.parquet": lambda rows: saved(lambda sink: pq.write_table(table(rows), sink, row_group_size=9)),
    "a.feather": lambda rows: saved(lambda sink: feather.write_feather(table(rows), sink)),
    "a.arrow": stream,
    "a.zip": lambda rows: zipped({"x/a.csv": delimited(rows), "__MACOSX/x/._a.csv": "\0"}),
    "a.tar.gz": lambda rows: tarred("./a.csv", delimited(rows).encode()),
    "doccano.jsonl": lambda rows: lines({"id": 1, "text": text, "label": [label]} for text, label in rows),
    "studio.json": lambda rows: json.dumps([task(*row) for row in rows]),
    "fast.txt": lambda rows: "".join(f"__label__{label} {text}\n" for text, label in rows),
    "folder": lambda rows: shards(rows, delimited, "csv"),
    "spark": lambda rows: shards(rows, lambda part: delimited(part, header=None), "csv"),
    "pattern/part-*.jsonl": lambda rows: shards(rows, lambda part: lines(records(part)), "jsonl"),
}


@pytest.mark.parametrize("seed", range(12))
def test_random_tables_read_back_from_every_format(seed):
    rng = random.Random(seed)
    gaps, labels = rng.choice([[" "], [" ", " ", " ", "\n", "\t"]]), rng.choice(LABELS)
    texts = ("".join(word + rng.choice(gaps) for word in rng.choices(WORDS, k=rng.randint(2, 9))) for _ in range(150))
    rows = [(f"{text}n{at}", labels[at % len(labels)]) for at, text in enumerate(texts)][: rng.randint(20, 150)]
    for name, write in FORMATS.items():
        if name == "fast.txt" and len(gaps) > 1:
            continue
        files = write(rows)
        folder = Path(name.partition("/")[0] if isinstance(files, dict) else "")
        folder.mkdir(exist_ok=True)
        for file, content in files.items() if isinstance(files, dict) else [(name, files)]:
            (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
        corpus = read_corpus(parts.Dataset(name="d", path=name))
        assert (pairs(corpus), corpus.dropped) == (rows, {}), name
    for data in pd.DataFrame(records(rows)), Dataset.from_list(records(rows)), table(rows):
        assert pairs(read_corpus(parts.Dataset(name="d", path="d"), given=sheet_of(data))) == rows


ROWS = [(f"the film number {at}", ("neg", "pos")[at % 2]) for at in range(40)]


def test_a_save_to_disk_folder_keeps_its_splits_and_class_names(tmp_path):
    data = Dataset.from_list(records(ROWS)).cast_column("label", ClassLabel(names=["pos", "neg"]))
    DatasetDict(train=data.select(range(30)), test=data.select(range(30, 40))).save_to_disk(
        "saved", num_shards={"train": 2}
    )
    corpus = read_corpus(parts.Dataset(name="d", path="saved"))
    assert (corpus.labels, pairs(corpus), len(corpus.splits["test"])) == (["pos", "neg"], ROWS[:30], 10)
    planted(tmp_path, "init", "saved")
    assert jobs(planted(tmp_path, "run", "--dry-run"))["corpus"] == 1


def test_a_partitioned_folder_has_its_labels_in_its_paths():
    for label in "neg", "pos":
        read(f"out/label={label}/part-0.csv", delimited([row for row in ROWS if row[1] == label]))
        Path(f"out/label={label}/part-0.csv").write_text(
            delimited([r[:1] for r in ROWS if r[1] == label], header=["text"])
        )
    assert sorted(pairs(read_corpus(parts.Dataset(name="d", path="out")))) == sorted(ROWS)
    Path("out/other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(PlantedError, match="csv has the columns a, b"):
        read_corpus(parts.Dataset(name="d", path="out"))


def test_label_studios_annotators_vote():
    skipped = task("skipped", "pos")
    skipped["annotations"][0]["was_cancelled"] = True
    tasks = [task("agreed", "pos", "neg", "pos"), task("tied", "pos", "neg"), task("open"), skipped, task("one", "neg")]
    corpus = read("a.json", json.dumps(tasks))
    assert (pairs(corpus), corpus.dropped) == ([("agreed", "pos"), ("one", "neg")], {"no label": 3})


@pytest.mark.parametrize(
    "record",
    [
        task("it is bad", "neg", spans=[(6, 9)]),
        {"text": "it is bad", "sentiment": "neg", "label": [{"start": 6, "end": 9, "text": "bad", "labels": ["why"]}]},
        {"id": 1, "text": "it is bad", "label": [[6, 9, "neg"]]},
        {"text": "it is bad", "cats": ["neg"], "entities": [{"start_offset": 6, "end_offset": 9, "label": "why"}]},
    ],
)
def test_exports_keep_their_spans(record):
    Path("a.jsonl").write_text(lines([record]))
    [found] = read_marked(parts.Dataset(name="d", path="a.jsonl", rationale="spans"), None, Counter())["train"]
    assert (found.label, found.marked().tolist()) == ("neg", [False, False, True])


def test_several_labels_on_a_line_are_multi_label():
    corpus = read("a.txt", "__label__a __label__b one\n__label__b two\n")
    assert [row.values for row in corpus.splits["train"]] == [(1, 1), (0, 1)]


BIG = [("word " * 20_000, "pos")] * 1000


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(delimited(BIG).encode(), 1),
        lambda: zipped({"a.csv": delimited(BIG)}),
        lambda: zipped({"a.csv.gz": gzip.compress(delimited(BIG).encode(), 1)}),
        lambda: zipped({"[Content_Types].xml": "", "xl/sharedStrings.xml": delimited(BIG)}),
        lambda: saved(lambda sink: pq.write_table(table(BIG), sink)),
    ],
    ids=["gzip", "zip", "both", "xlsx", "parquet"],
)
def test_what_unpacks_past_the_limit_is_refused_before_it_takes_the_memory(make, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 2**25)
    monkeypatch.setattr("planted.data.decoding._BLOCK", 2**20)
    content = make()
    tracemalloc.start()
    with pytest.raises(PlantedError, match="unpacks to more than the limit"):
        read("a", content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize(
    "command", ["inspect a.csv", "explain --model m --data a.csv", "explain --model m --data a.jsonl"]
)
def test_a_huge_text_is_refused_before_any_model_is_looked_for(command, tmp_path):
    Path("a.csv").write_text(delimited([("word " * 4_000_000, "pos")]))
    Path("a.jsonl").write_text(lines(records([("word " * 50_000, "pos")])))
    assert "the limit is 200,000" in planted(tmp_path, *command.split(), ok=False)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open("a.csv", "wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    Path("config.yaml").write_text("datasets: [{name: d, path: a.csv}]\nmodels: [{name: m, architecture: lstm}]")
    for command in ["inspect", "a.csv"], ["run"]:
        assert "holds more than the limit of 2 GB" in planted(tmp_path, *command, ok=False)


def test_annotations_outrank_an_imported_label_and_two_questions_need_a_choice():
    tasks = [task(*row) | {"data": {"text": row[0], "label": "old"}} for row in ROWS]
    assert pairs(read("a.json", json.dumps(tasks))) == ROWS
    tasks[0]["annotations"][0]["result"].append({"from_name": "topic", "value": {"taxonomy": [["a", "b"]]}})
    with pytest.raises(PlantedError, match="which column is the label, of 'mood', 'topic'"):
        read("a.json", json.dumps(tasks))
    assert pairs(read("a.json", json.dumps(tasks), label="mood")) == ROWS


def test_label_studios_csv_and_doccanos_zip():
    spans = json.dumps([{"start": 4, "end": 8, "labels": ["why"]}])
    content = delimited([(1, *row, spans) for row in ROWS], header=("annotation_id", "text", "mood", "label"))
    assert pairs(read("a.csv", content)) == ROWS
    [first, *_] = read_marked(parts.Dataset(name="d", path="a.csv", rationale="spans"), None, Counter())["train"]
    assert first.marked().tolist() == [False, True, False, False]
    files = {"admin.jsonl": FORMATS["doccano.jsonl"](ROWS), "unknown.jsonl": lines([{"text": "new", "label": []}])}
    assert pairs(read("a.zip", zipped(files))) == ROWS
