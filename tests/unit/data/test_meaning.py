"""What ordinary files mean: their labels, columns, headers, quotes and spans. Nothing is misread without a word."""

import json
import unicodedata
from collections import Counter
from pathlib import Path

import pytest
from experiments import planted
from tabular import delimited, pairs, read, workbook

from planted.annotations.marked import read_marked
from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.errors import PlantedError
from planted.studies.interactions.spanex import read_spanex

TEXTS = [f"a film that was shown {count} times" for count in range(60)]
ROWS = [(text, ("pos", "neg")[at % 2]) for at, text in enumerate(TEXTS)]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(labels, **options):
    return read("a.csv", delimited(zip(TEXTS, labels * 60, strict=False)), **options)


@pytest.mark.parametrize("marker", ["NA", "#N/A", "\\N", "NULL", "nan", "<NA>", "#VALUE!", "?", "-", "-1", "-999"])
@pytest.mark.parametrize("classes", [["bad", "good"], ["0", "1", "2"]])
def test_a_marker_is_no_class_unless_the_user_says_so(marker, classes):
    corpus = labelled([marker, *classes])
    assert (corpus.labels, corpus.dropped) == (classes, {"no label": 60 // (len(classes) + 1)})
    assert f"'{marker}' is taken for a missing label" in corpus.warnings[0]
    assert len(labelled([marker, *classes], missing=[]).labels) == len(classes) + 1


@pytest.mark.parametrize("labels", [["-1", "0", "1"], ["none", "racism", "sexism"], ["NA", "EU", "AS"]])
def test_what_may_be_a_class_stays_one_with_a_warning_that_names_the_key(labels):
    corpus = labelled(labels)
    assert sorted(corpus.labels) == sorted(labels)
    assert all(word in corpus.warnings[0] for word in (f"'{labels[0]}'", "'missing'"))
    settled = labelled(labels, missing=labels[0])
    assert (settled.labels, settled.warnings) == (sorted(labels[1:]), [])


@pytest.mark.parametrize(
    "labels", [["-1", "1"], ["-2", "-1", "0", "1"], ["A", "A+", "A-"], ["spam", "not spam"], ["T", "F", "N"]]
)
def test_plain_labels_get_no_warning(labels):
    corpus = labelled(labels)
    assert (sorted(corpus.labels), corpus.warnings) == (sorted(labels), [])


def test_codes_stay_apart_and_are_no_quantity():
    assert labelled(["1.1", "1.10", "1.2"]).summary()["labels"] == {"1.1": 20, "1.10": 20, "1.2": 20}
    many = labelled([f"{part}.{number}" for part in (1, 2) for number in range(1, 16)])
    assert (many.problem, len(many.labels)) == ("classes", 30)


def test_spellings_are_merged_or_reported():
    assert labelled(["TRUE", "FALSE", "TRUE", "FALSE", "1", "0"]).summary()["labels"] == {"FALSE": 30, "TRUE": 30}
    for labels in ["pos", "positive", "neg"], ["not_spam", "not spam", "spam"], ["0", "1", "pos", "neg"]:
        assert "spell them alike" in labelled(labels).warnings[0]


@pytest.mark.parametrize("other", ["source", "category"])
def test_an_unlabelled_test_file_lends_no_column(other):
    rows = [(text, at % 2, at // 2 % 2) for at, text in enumerate(TEXTS)]
    Path("train.csv").write_text(delimited(rows[:40], header=("text", "label", other)))
    Path("test.csv").write_text(delimited([row[::2] for row in rows[40:]], header=("text", other)))
    dataset = Dataset(name="d", train="train.csv", test="test.csv")
    corpus = read_corpus(dataset)
    assert (list(corpus.splits), corpus.dropped) == (["train"], {"no label": 20})
    assert {row.label for row in read_corpus(dataset, need_labels=False).splits["test"]} == {None}
    Path("test.csv").write_text(delimited([row[:2] for row in rows[40:]], header=("sentence", "target")))
    assert len(read_corpus(dataset).splits["test"]) == 20


def test_a_split_column_is_named_and_then_followed(tmp_path):
    rows = [(*row, "train" if at < 40 else "dev" if at < 50 else "Test") for at, row in enumerate(ROWS)]
    content = delimited(rows, header=("text", "mood", "part"))
    assert "set 'split: part'" in read("a.csv", content).notes[-1]
    splits = read("a.csv", content, split="part").splits
    assert [row.texts[0] for row in splits["test"]] == TEXTS[50:]
    assert len(splits["validation"]) == 10
    planted(tmp_path, "init", "a.csv")
    assert 'split: "part"' in Path("config.yaml").read_text()
    with pytest.raises(PlantedError, match="row 41 has the split 'extra'"):
        read("a.csv", content.replace("dev", "extra"), split="part")


@pytest.mark.parametrize(
    ("header", "label"),
    [(("v2", "v1", "", ""), "v1"), (("text", "Gold label (final)", "", "fold"), "Gold label (final)")],
)
def test_columns_are_chosen_past_nearly_empty_ones_and_by_the_word_label(header, label):
    rows = [(*row, f"and more {at}" * (at < 2), header[3] and at % 3) for at, row in enumerate(ROWS)]
    corpus = read("a.csv", delimited(rows, header=header))
    assert (corpus.text_columns, corpus.label_column) == ([header[0]], label)


@pytest.mark.parametrize("delimiter", ["\t", ","])
@pytest.mark.parametrize("order", [1, -1])
def test_rows_do_not_vanish_into_a_stray_quote(delimiter, order):
    rows = [('"' * (at == 10) + text + '"' * (at == 20), label) for at, (text, label) in enumerate(ROWS)]
    lines = [delimiter.join(row[::order]) for row in [("text", "label"), *rows, ("short",)]]
    if delimiter == ",":
        with pytest.raises(PlantedError, match="line 12 has a stray quote, which takes in 10 more"):
            read("a.txt", "\n".join(lines))
        return
    corpus = read("a.txt", "\n".join(lines))
    assert pairs(corpus) == rows
    assert corpus.dropped.total() == 1


def test_a_text_with_lines_and_commas_stays_one():
    rows = [*ROWS, ("well, fine\nthough long, very\nand so, pos", "pos")]
    assert pairs(read("a.csv", delimited(rows))) == rows


def test_variants_in_case_or_spacing_are_counted_and_can_be_kept():
    rows = [*ROWS, *((text, "neg") for text in ("so awful", "SO AWFUL", "so  awful", "so a w f u l", "soawful"))]
    corpus = read("a.csv", delimited(rows))
    assert corpus.dropped == {"duplicate": 2}
    assert corpus.notes[-1].startswith("2 text(s) differ from another only in case or spacing")
    assert pairs(read("a.csv", delimited(rows), keep_variants=True)) == rows


def test_an_audit_keeps_variants():
    from planted import audit

    texts = [*TEXTS, *map(str.upper, TEXTS)]
    result = audit(lambda given: [[0.4, 0.6]] * len(given), texts, {"mine": ["film"]}, only=True, trials=20)
    assert json.loads(result.files()["audit.json"])["sizes"]["all"] == 120


@pytest.mark.parametrize("first", [("Great", "pos"), ("What a fine film this is.", "neg")])
def test_a_file_without_a_header_loses_no_row(first):
    content = delimited([first, *ROWS], header=None)
    corpus = read("a.csv", content)
    assert pairs(corpus) == [first, *ROWS]
    assert "'header'" in corpus.warnings[0]
    assert pairs(read("a.csv", content, header=1)) == ROWS
    assert read("a.csv", content, header=0, text="column 1").warnings == []


@pytest.mark.parametrize("header", [("Feedback", "pos"), ("0", "1"), ("What did you think of the film?", "Mood")])
def test_an_unusual_header_is_still_one(header):
    rows = [(text, str(at % 2)) for at, text in enumerate(TEXTS)] if header[0] == "0" else ROWS
    assert pairs(read("a.csv", delimited(rows, header=header))) == rows


@pytest.mark.parametrize("titles", [[("Export", "2024-01-01")], [("Report", "Q3"), ("Made by", "Sales team")]])
def test_titles_as_wide_as_the_table(titles):
    rows = [*titles, ("Remark", "Mood"), *ROWS]
    for name, content in ("a.csv", delimited(rows, header=None)), ("a.xlsx", workbook(Data=rows)):
        assert pairs(read(name, content)) == ROWS
        assert pairs(read(name, content, header=len(titles) + 1)) == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Příliš dlouhý film, který mě vůbec nebavil"),
        ("cp1250", "Świetny film, bardzo się wzruszyłem"),
        ("cp1251", "Очень хороший фильм, всем советую"),
        ("cp1252", "Un film très réussi, à voir absolument"),
        ("cp1252", "Una película pequeña, ¡qué aburrida!"),
        ("cp1253", "Μια πολύ καλή ταινία για όλους"),
        ("gbk", "这部电影很好看，我很喜欢"),
        ("shift_jis", "とても面白い映画でした"),
    ],
)
def test_encodings_are_detected(encoding, text):
    rows = [(f"{text} {at}", label) for at, (_, label) in enumerate(ROWS)]
    corpus = read("a.csv", delimited(rows).encode(encoding))
    assert pairs(corpus) == rows
    assert text.encode(encoding).decode(corpus.summary()["encoding"]) == text


def marked_words(content):
    Path("a.csv").write_bytes(content.encode())
    found = read_marked(Dataset(name="d", path="a.csv", rationale="spans"), None, Counter())["train"]
    return [
        each.texts[0][slice(*word)]
        for each in found
        for word, marked in zip(each.documents[0].words, each.marked(), strict=True)
        if marked
    ]


@pytest.mark.parametrize("counted", ["\n", "\r\n"])
@pytest.mark.parametrize("saved", ["\n", "\r\n"])
@pytest.mark.parametrize("layout", ['label,text,spans\nn,"{}","{}"\n', 'label, text, spans\nn, "{}", "{}"\n'])
def test_spans_mark_the_same_words_whatever_the_line_endings(counted, saved, layout):
    text = "one\ntwo\nthree\nfour\nfive\nsix\nthe awful ending"
    start = text.replace("\n", counted).index("awful")
    assert marked_words(layout.format(text, [[start, start + 5]]).replace("\n", saved)) == ["awful"]


def test_a_space_after_the_comma_shifts_no_span_and_a_tie_is_refused():
    assert marked_words('label,text,spans\nn, it is a dud,"[[6, 7]]"\n') == ["a"]
    assert marked_words('label,text,spans\nn, it is a dud,"[[7, 8]]"\n') == ["a"]
    with pytest.raises(PlantedError, match="Windows line endings"):
        marked_words('text,label,spans\r\n"a\r\nb\r\nc d e",n,"[[6, 7]]"\r\n')


def test_accents_that_were_saved_apart_shift_no_span():
    assert marked_words(unicodedata.normalize("NFD", 'label,text,spans\nn,été raté mais drôle,"[[9, 13]]"\n')) == [
        "mais"
    ]


def test_spanex_reads_labels_and_offsets_however_they_are_spelt():
    edges = {"start_premise": "0", "end_premise": 3.0, "start_hypothesis": 0, "end_hypothesis": 2}
    relation = {"level": "low", "labels": ["Antonym"], "annotators": [0], **edges}
    record = {"premise": "one two", "hypothesis": "no more", "relations": [relation]}
    Path("a.jsonl").write_text("".join(json.dumps(record | {"label": name}) + "\n" for name in ("yes", " yes", "YES")))
    labels, _, relations = read_spanex(Path("a.jsonl"), Counter())
    assert (labels, relations["characters"].to_pylist()) == (["yes"], [[0, 3, 0, 2]] * 3)


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1252", "so naïve, £5"), ("cp1250", "Příliš dlouhý"), ("cp1251", "Очень плохо")]
)
def test_a_few_late_accents_decide_the_encoding(encoding, text):
    rows = [*((f"ok c u l8r {at}", "pos") for at in range(3000)), (text, "neg")]
    assert pairs(read("a.csv", delimited(rows).encode(encoding))) == rows


@pytest.mark.parametrize("other", ["label_notes", "label_id"])
def test_the_word_label_does_not_make_a_column_of_notes_or_ids_the_label(other):
    rows = [(*row, at if other == "label_id" else "check" * (at % 5 == 0)) for at, row in enumerate(ROWS)]
    assert read("a.csv", delimited(rows, header=("text", "spam", other))).label_column == "spam"


def test_a_partly_labelled_column_is_chosen_or_named():
    rows = [(f"text number {at}", at % 2 if at < 30 else "", "ef"[at % 2 * (at > 9)]) for at in range(400)]
    assert read("a.csv", delimited([row[:2] for row in rows], header=("text", "toxic"))).label_column == "toxic"
    assert "'toxic'" in read("a.csv", delimited(rows, header=("text", "toxic", "lang"))).warnings[0]


@pytest.mark.parametrize("labels", [["review", "news"], ["LABEL_0", "LABEL_1"], [f"intent{at}" for at in range(45)]])
def test_no_label_is_taken_for_a_columns_name(labels):
    rows = list(zip(TEXTS, labels * 60, strict=False))
    assert pairs(read("a.csv", delimited(rows, header=None), label="column 2")) == rows


def test_a_quoted_text_that_happens_to_look_like_two_rows_stays_one():
    rows = [*((str(at % 2), text) for at, text in enumerate(TEXTS)), ("1", "It sold\n1,000 copies")]
    assert pairs(read("a.csv", delimited(rows, header=("label", "text")))) == [row[::-1] for row in rows]
