"""What annotation tools export, and other forms that labels take."""

import io
import json
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from experiments import planted
from tabular import delimited, pairs, read

from planted import explain
from planted.annotations.marked import read_marked
from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.data.files import read_file
from planted.data.frames import sheet_of
from planted.data.grids import Reading
from planted.data.limits import TOO_LONG
from planted.data.votes import vote_on_spans
from planted.errors import PlantedError

TEXTS = [f"the parcel number {count} came late" for count in range(30)]
NAMES = ["billing", "delivery", "quality"]
LISTS = [[NAMES[at % 3]] if at % 2 else sorted(NAMES[at % 3 :][:2]) for at in range(30)]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, records in files.items():
            archive.writestr(name, lines(records))
    return content.getvalue()


def label_lists(corpus):
    rows = corpus.splits["train"]
    return [row.values and [name for name, on in zip(corpus.labels, row.values, strict=True) if on] for row in rows]


def marked_words(name, **options):
    instances = read_marked(Dataset(name="d", path=name, rationale="spans", **options), None, Counter())["train"]
    words = []
    for instance in instances:
        spans = zip(instance.documents[0].words, instance.marked(), strict=True)
        words.append([instance.texts[0][start:end] for (start, end), is_marked in spans if is_marked])
    return words


def test_prodigys_rejections_of_one_label_are_the_other_class_in_any_format():
    answers = ["accept", "reject", "reject", "ignore", "accept"] * 6
    frame = pd.DataFrame({"text": TEXTS, "label": "INSULT", "answer": answers})
    frame.loc[0, "label"] = "insult "
    frame.to_parquet("a.parquet")
    corpora = [
        read("a.jsonl", lines(frame.to_dict("records"))),
        read("a.csv", frame.to_csv(index=False)),
        read_corpus(Dataset(name="d", path="a.parquet")),
        read_corpus(Dataset(name="d", path="a frame"), given=sheet_of(frame)),
    ]
    for corpus in corpora:
        assert (corpus.summary()["labels"], corpus.dropped) == ({"INSULT": 12, "not INSULT": 12}, {"no label": 6})


def test_prodigys_rejection_of_one_of_several_labels_names_no_class():
    asked = [("a b", "x", "reject"), ("a b", "y", "accept"), ("c d", "x", "accept"), ("e f", "y", "reject")]
    asked += [("g h", "x", answer) for answer in ("accept", "reject", "reject")]
    corpus = read("a.jsonl", lines({"text": text, "label": label, "answer": answer} for text, label, answer in asked))
    assert pairs(corpus) == [("a b", "y"), ("c d", "x")]
    assert "'answer'" in corpus.warnings[0]
    without_labels = read_corpus(Dataset(name="d", path="a.jsonl"), need_labels=False)
    assert [row.label for row in without_labels.splits["train"]] == [1, 0, None, None]


def test_prodigys_choices_count_only_if_accepted():
    records = [{"text": text, "accept": given, "answer": "accept"} for text, given in zip(TEXTS, LISTS, strict=True)]
    records[0]["answer"] = "ignore"
    assert label_lists(read("a.jsonl", lines(records))) == [None, *LISTS[1:]]
    assert pairs(read("a.jsonl", lines(records[1::2]))) == [(TEXTS[at], LISTS[at][0]) for at in range(1, 30, 2)]


def test_a_question_and_its_answer_are_not_prodigys():
    rows = [(text, "pos", "Paris") for text in TEXTS]
    assert len(pairs(read("a.csv", delimited(rows, header=("text", "label", "answer"))))) == 30


def test_spacys_cats_are_classes_labels_or_one_label():
    def cats(given, names=NAMES):
        return {"cats": {name: float(name in given) for name in names}}

    several = [{"text": text} | cats(given) for text, given in zip(TEXTS, LISTS, strict=True)]
    assert label_lists(read("a.jsonl", lines(several))) == LISTS
    single = [[text, cats(given[:1])] for text, given in zip(TEXTS, LISTS, strict=True)]
    assert [label for _, label in pairs(read("a.json", json.dumps(single)))] == [given[0] for given in LISTS]
    one = [{"text": text} | cats(given, ["quality"]) for text, given in zip(TEXTS, LISTS, strict=True)]
    assert read("a.jsonl", lines(one)).labels == ["not quality", "quality"]


@pytest.mark.parametrize(
    ("cats", "labels"),
    [
        ([{"a": 1, "b": 1}, {"a": 1, "b": 0}, {"a": 1}, {"a": 0}], [["a", "b"], ["a"], None, None]),
        ([{"a": 1, "b": 1}, {"a": 1}, {"b": True}, {}], [["a", "b"], ["a"], ["b"], None]),
        ([{"a": 1, "b": 0}, {"b": 1}, {"a": 0}, {"a": None, "b": 1}], ["a", "b", None, "b"]),
    ],
)
def test_a_label_that_spacy_does_not_score_is_unknown_unless_the_file_shows_that_it_does_not_apply(cats, labels):
    Path("a.jsonl").write_text(lines({"text": text, "cats": scores} for text, scores in zip(TEXTS, cats, strict=False)))
    sheet = read_file(Path("a.jsonl"), Reading(["text"]))
    assert sheet["cats"] == labels
    assert bool(sheet.warnings) == (None in labels[:3])


def test_spacys_json_for_training_has_a_row_for_each_paragraph_and_its_binary_format_is_refused():
    paragraphs = []
    for text, given in zip(TEXTS, LISTS, strict=True):
        cats = [{"label": name, "value": float(name in given)} for name in NAMES]
        paragraphs.append({"raw": text, "sentences": [], "cats": cats, "entities": [], "links": []})
    documents = [{"id": 0, "paragraphs": paragraphs[:20]}, {"id": 1, "paragraphs": paragraphs[20:]}]
    assert label_lists(read("a.json", json.dumps(documents))) == LISTS
    with pytest.raises(PlantedError, match="spaCy's binary format"):
        read("a.spacy", "x")


def test_a_column_for_each_label(tmp_path):
    rows = [(text, *(int(name in given) for name in NAMES)) for text, given in zip(TEXTS, LISTS, strict=True)]
    content = delimited([*rows, ("not scored", -1, -1, -1)], header=("comment", *NAMES))
    guessed = read("a.csv", content)
    assert label_lists(guessed) == [*LISTS, None]
    assert "billing, delivery, quality" in guessed.warnings[0]
    assert read("a.csv", content, label="quality").problem == "classes"
    summary = json.loads(planted(tmp_path, "inspect", "a.csv", "--json", "--label", "billing", "--label", "quality"))
    assert (list(summary["labels"]), summary["warnings"]) == (["billing", "quality"], [])
    one_hot = read("a.csv", delimited(rows[1::2], header=("comment", *NAMES)))
    assert [label for _, label in pairs(one_hot)] == [given[0] for given in LISTS[1::2]]
    with pytest.raises(PlantedError, match="'comment' holds more than 1 and 0"):
        read(
            "a.csv",
            delimited([("a b", *row) for row in rows], header=("text", "comment", *NAMES)),
            label="comment,quality",
        )


def test_labels_that_are_joined_in_one_cell():
    doccano = [(at, TEXTS[at], "#".join(given), "") for at, given in enumerate(LISTS)]
    assert label_lists(read("a.csv", delimited(doccano, header=("id", "text", "label", "Comments")))) == LISTS
    choices = [given[0] if len(given) == 1 else json.dumps({"choices": given}) for given in LISTS]
    studio = [(at, at % 2, TEXTS[at], cell) for at, cell in enumerate(choices)]
    assert (
        label_lists(read("a.csv", delimited(studio, header=("annotation_id", "annotator", "text", "topic")))) == LISTS
    )
    assert read("a.csv", delimited(zip(TEXTS, ["C#", "C", "F#"] * 10, strict=True))).labels == ["C", "C#", "F#"]


def test_most_annotators_decide_and_every_row_keeps_its_place():
    given = [("a b", "x", 1), ("c d", "x", 1), ("a b", "y", 2), ("c d", "y", 2), ("a\xa0b ", "Y", 3), ("e f", "x", 3)]
    assert pairs(read("a.csv", delimited(given, header=("text", "label", "worker_id")))) == [("a b", "y"), ("e f", "x")]
    corpus = read_corpus(Dataset(name="d", path="a.csv"), need_labels=False, by_place=True)
    assert [row.label for row in corpus.by_place.values()] == [1, None, 1, None, 1, 0]


def test_an_annotators_file_has_no_vote_on_the_texts_that_it_leaves_empty():
    files = {}
    for side in 0, 1:
        own = [given if at % 2 == side else [] for at, given in enumerate(LISTS)]
        files[f"{side}.jsonl"] = [{"id": at, "text": TEXTS[at], "label": given} for at, given in enumerate(own)]
    assert label_lists(read("a.zip", zipped(files))) == LISTS


def test_copies_with_different_lists_and_no_annotator_all_go():
    records = [{"text": text, "labels": given} for text, given in zip(TEXTS, LISTS, strict=True)]
    corpus = read("a.jsonl", lines([*records, {"text": TEXTS[0], "labels": []}]))
    assert (label_lists(corpus), corpus.dropped) == (LISTS[1:], {"same text, different labels": 2})


def test_spans_follow_the_vote():
    assert vote_on_spans([[(0, 5)], [(3, 9)], [(4, 6), (8, 9)]]) == [[3, 6], [8, 9]]
    text, spans = "a dull and long film", [(2, 6), (2, 15), (16, 20)]

    def annotation(start, end):
        choice = {"from_name": "mood", "value": {"choices": ["bad"]}}
        return {"result": [choice, {"from_name": "why", "value": {"start": start, "end": end, "labels": ["why"]}}]}

    Path("a.json").write_text(json.dumps([{"data": {"text": text}, "annotations": [annotation(*s) for s in spans]}]))
    assert marked_words("a.json") == [["dull"]]
    files = {f"{at}.jsonl": [{"id": 1, "text": text, "label": [[*span, "bad"]]}] for at, span in enumerate(spans)}
    Path("a.zip").write_bytes(zipped(files))
    assert marked_words("a.zip") == [["dull"]] * 3


@pytest.mark.parametrize(("unit", "tool"), [(2, {"Comments": []}), (1, {})])
def test_an_emoji_counts_as_its_tool_counts_it(unit, tool):
    start = 4 * unit + len(" it is ")
    record = {"text": "\U0001f600" * 4 + " it is bad for all", "label": [[start, start + 3, "neg"]]}
    Path("a.jsonl").write_text(lines([record | tool]))
    assert marked_words("a.jsonl") == [["bad"]]


def test_doccanos_fasttext_has_quotes_and_comments():
    texts = ["nice, but long", 'he said "no"', "two\nlines", "plain"]
    pd.Series([f"__label__{at % 2} {text} __comment__why" for at, text in enumerate(texts)]).to_csv(
        "a.txt", index=False, header=False
    )
    assert pairs(read_corpus(Dataset(name="d", path="a.txt"))) == list(zip(texts, "0101", strict=True))


@pytest.mark.parametrize("order", [1, -1])
def test_mysqls_line_ends_stay_in_their_text_and_a_last_backslash_is_text(order):
    rows = [(text, "ab"[at % 2]) for at, text in enumerate(TEXTS)]
    rows[2:4] = [("first line\n\nthird line", "a"), ("see C:\\", "b")]
    dumped = ["\t".join(row[::order]).replace("\n", "\\\n") for row in [("text", "label"), *rows]]
    assert pairs(read("a.tsv", "\n".join(dumped))) == rows


def test_a_json_object_of_splits_keeps_them():
    rows = [[text, NAMES[at % 3]] for at, text in enumerate(TEXTS)]
    corpus = read("a.json", json.dumps({"val": rows[:3], "train": rows[3:20], "test": rows[20:], "version": 2}))
    assert {split: len(rows) for split, rows in corpus.splits.items()} == {"train": 17, "validation": 3, "test": 10}


def test_one_long_text_is_left_out_and_counted():
    rows = [(text, "ab"[at % 2]) for at, text in enumerate(TEXTS)]
    corpus = read("a.csv", delimited([("log line " * 30_000, "a"), *rows]))
    assert (pairs(corpus), corpus.dropped) == (rows, {TOO_LONG: 1})
    assert min(read_corpus(Dataset(name="d", path="a.csv"), by_place=True).by_place) == 1


def test_long_statements_are_the_text_beside_a_short_source_but_not_beside_other_statements():
    rows = [("ab"[at % 2], f"{text} and {text}", f"a talk {at % 17}") for at, text in enumerate(TEXTS)]
    assert read("a.csv", delimited(rows, header=("x", "y", "z"))).text_columns == ["y"]
    with pytest.raises(PlantedError, match="which column is the text"):
        read("a.csv", delimited([(*row[:2], f"why {at}?") for at, row in enumerate(rows)], header=("x", "y", "z")))


def test_explain_leaves_out_a_long_text_and_keeps_the_rows_numbers(caplog):
    table = {"text": ["a film", "log line " * 30_000, "a story"]}
    explained = explain(lambda texts: [[0.4, 0.6]] * len(texts), table, "random")
    assert explained.select(["example_id", "text"]).to_pydict() == {"example_id": [0, 2], "text": ["a film", "a story"]}
    assert "left out 1 row(s): too long" in caplog.text
