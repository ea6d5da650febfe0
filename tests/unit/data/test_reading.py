"""Files as people really save them give the clean file's corpus, or an error that names the cause."""

import gzip
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from experiments import jobs, planted
from tabular import delimited as written
from tabular import pairs, read, workbook

from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.errors import PlantedError

TEXTS = [
    "A fine film, well acted",
    "NA",
    'He said "no"; twice',
    "null",
    "Two\nlines",
    "The café is “great”",
    "=1+1",
    "007",
]
ROWS = [(text, index % 2) for index, text in enumerate(TEXTS)]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]


def delimited(rows=ROWS, **options):
    return written(rows, **options)


def parquet():
    output = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(RECORDS), output)
    return output.getvalue()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


FORMS = {
    "plain.csv": delimited(),
    **{f"{name}.csv": delimited().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "crlf.csv": delimited().replace("\n", "\r\n"),
    "semicolons.csv": "sep=;\n" + delimited(delimiter=";"),
    "tabs.tsv": delimited(delimiter="\t"),
    "title.csv": "Reviews\nExported:,Monday\n\n" + delimited(),
    "blanks.csv": delimited([row for pair in ROWS for row in (pair, (), ("", ""))]),
    "header.csv": delimited(header=(" TEXT ", "Label ")),
    "joined.csv": delimited(ROWS[:4]) + delimited(ROWS[4:]),
    "numbers.csv": delimited(
        [(text, ["0.0", " 1", "0", "1.0", "0e+00", "1,0", "-0", "+1"][at]) for at, text in enumerate(TEXTS)]
    ),
    "index.csv": delimited([(at, *row) for at, row in enumerate(ROWS)], header=("", "text", "label")),
    "zipped.csv.gz": gzip.compress(delimited().encode()),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps({"text": dict(enumerate(TEXTS)), "label": dict(enumerate([0.0, 1.0] * 4))}),
    "table.parquet": parquet(),
    "book.xlsx": workbook(Notes=[["About this file"]], Data=[["Reviews"], [], ["Text", "Label"], *ROWS]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_corpus(name):
    corpus = read(name, FORMS[name])
    assert pairs(corpus) == [(text, str(label)) for text, label in ROWS]
    assert not corpus.dropped


def test_labels_that_differ_in_case_or_spacing_are_one():
    corpus = read("a.csv", delimited(zip(TEXTS, ["Very good", "NA", "very  GOOD ", "NA", "Very good"], strict=False)))
    assert corpus.summary()["labels"] == {"NA": 2, "Very good": 3}


def test_a_tsv_without_quoting_keeps_its_rows():
    corpus = read("a.tsv", 'text\tlabel\n"it starts\t0\nand ends"\t1\n')
    assert pairs(corpus) == [('"it starts', "0"), ('and ends"', "1")]


def test_columns_are_guessed_from_their_content_in_any_script():
    rows = [(at, "这部电影很好" + "啊" * at, "好坏"[at % 2]) for at in range(10)]
    corpus = read("a.csv", delimited(rows, header=("编号", "评论", "评价")).encode("gbk"), encoding="gbk")
    assert (corpus.text_columns, corpus.label_column, len(pairs(corpus))) == (["评论"], "评价", 10)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\ncafé,0\n".encode() + b"caf\xe9,1\n", "line 3 is not valid UTF-8"),
        ("a.csv", "text,label\na,0\nb,1\nfine, really,1\n", "line 4 has 3 cells"),
        ("a.csv", 'text,label\na,0\n"never closed,1\nb,0\n', "line 3 has a stray quote"),
        ("a.csv", 'text,label\na,0\nb,1\n"c,0\nd, e,0\ng,1\nf",0\n', "line 4 has a stray quote, which takes in 3 more"),
        ("a.csv", "review,comment,label\na b,c d,1\n", "which column is the text, of 'review', 'comment'"),
        ("a.csv", "text,Text,label\na,b,1\n", "which column is the text"),
        ("a.csv", "text,label\na,pos\nb,pos.\n", "may be one"),
        ("a.csv", "text,label\n", "only a header"),
        ("a.csv", "", "empty"),
        ("a.csv", f"text,label\n{'x' * 200_001},1\n", "the limit is 200,000"),
        ("a.csv", delimited([(f"text {at}", at) for at in range(1001)]), "the limit is 1,000"),
        ("a.csv.gz", FORMS["zipped.csv.gz"][:-9], "damaged gzip"),
        ("a.parquet", parquet()[:-9], "damaged Parquet"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": oops}\n', "line 2 is not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": [1, 2]}\n{"text": "b", "label": 1}', "all of them lists"),
        ("a.xlsx", workbook(A=[["text", "label"]], B=[["text", "label"]]), "A, B. Name one as 'sheet'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_or_broken_is_refused(name, content, message):
    with pytest.raises(PlantedError, match=f"^{name}: .*{message}"):
        read(name, content)


def test_inspect_and_init(tmp_path):
    Path("my reviews.csv").write_text(delimited([*ROWS, ("", 1)], header=("Review", "Stars: #")))
    found = json.loads(planted(tmp_path, "inspect", "my reviews.csv", "--json"))
    assert (found["rows"], found["text"], found["label"], found["labels"]) == (
        8,
        "Review",
        "Stars: #",
        {"0": 4, "1": 4},
    )
    assert found["fingerprint"] == read("a.parquet", parquet()).summary()["fingerprint"]
    assert "1 (no text)" in planted(tmp_path, "init", "my reviews.csv")
    assert "exists already" in planted(tmp_path, "init", ok=False)
    assert jobs(planted(tmp_path, "run", "--dry-run"))["verify"] == 8
    assert "Did you mean 'Review'" in planted(tmp_path, "inspect", "my reviews.csv", "--text", "reveiw", ok=False)


def test_the_sample_is_the_bundled_corpus_and_replaces_no_file(tmp_path):
    planted(tmp_path, "sample")
    bundled = read_corpus(Dataset(name="d", builtin="rotten_tomatoes"))
    assert sorted(pairs(read_corpus(Dataset(name="d", path="reviews.csv")))) == sorted(pairs(bundled))
    assert "exists already" in planted(tmp_path, "sample", "--whole", ok=False)
