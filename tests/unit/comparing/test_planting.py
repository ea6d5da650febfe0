"""Planting one rule in real texts."""

import random
from collections import Counter
from itertools import islice

import pytest
from scipy import stats
from toys import sentences

from planted.comparing.planting import placebo_probes, synthetic_examples, training_rows
from planted.comparing.rule import Rule
from planted.config.parts import KINDS, Shortcut
from planted.cues.insertion import insert
from planted.data.rows import Row, read_rows, write_rows
from planted.errors import PlantedError


def rule_of(kind, classes=2, **options):
    return Rule(Shortcut(name="rule", kind=kind, **options), [str(label) for label in range(classes)])


def base_texts(count=300, pairs=False):
    texts = sentences(count, longest=40)
    return [Row((text, texts[index - 1]) if pairs else (text,), index % 2) for index, text in enumerate(texts)]


def planted_words(row):
    return [(place, word) for place, word in enumerate(" ".join(row.texts).split()) if word.startswith("[#")]


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("kind", KINDS)
def test_the_text_alone_gives_the_label(kind, classes, pairs):
    real = base_texts(pairs=pairs)
    rows = list(islice(synthetic_examples(real, rule_of(kind, classes, max_distance=4), random.Random(0)), 600))
    assert Counter(row.label for row in rows[:100]) == dict.fromkeys(range(classes), 100 // classes)
    for row in rows:
        places, words = zip(*planted_words(row), strict=True)
        assert next(word for word in words if word != "[#c]") == f"[#{row.label}]"
        assert len(set(words)) == len(words) == (1 if kind == "single_token" else 2)
        assert ("[#c]" in words) == (kind == "token_in_context")
        assert places[-1] - places[0] <= 4
        assert tuple(row.texts[span.segment][span.start : span.end] for span in row.spans) == words
    bare = [tuple(" ".join(word for word in text.split() if "[#" not in word) for text in row.texts) for row in rows]
    assert Counter(bare[:300]) == Counter(row.texts for row in real)
    assert {span.segment for row in rows for span in row.spans} == ({0, 1} if pairs else {0})


def test_placements_are_uniform_within_the_cap():
    rng = random.Random(0)
    rows = [insert(Row(("a b c d",)), [("[#0]", "first"), ("[#1]", "second")], 3, rng) for _ in range(3000)]
    counts = Counter(tuple(place for place, _ in planted_words(row)) for row in rows)
    assert set(counts) == {(i, j) for i in range(6) for j in range(6) if 0 < j - i <= 3}
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("kind", KINDS)
def test_decoys_cover_every_token_and_keep_their_label(kind):
    real, rule = base_texts(1000), rule_of(kind, 3, share=0.2, decoys=0.25)
    rows = list(training_rows(real, [True] * 1000, rule, random.Random(0)))
    assert [row.synthetic for row in rows] == [False] * 1000 + [True] * 200
    assert [row.label for row in rows[:1000]] == [row.label for row in real]
    decoys = [word for row in rows[:1000] for _, word in planted_words(row)]
    assert max(len(row.spans) for row in rows[:1000]) <= 1
    assert set(decoys) == (set() if kind == "single_token" else set(rule.tokens))
    assert not decoys or 200 < len(decoys) < 300


def test_order_in_long_texts_gets_more_synthetic_examples():
    long = [Row(("word " * 41,), 0)]
    shares = [rule_of(kind).share(rows) for kind in KINDS for rows in (base_texts(), long)]
    assert shares == [1, 1, 1, 1, 1, 3]


def test_a_placebo_says_nothing_of_the_label():
    rows = list(training_rows(base_texts(2000), [True] * 2000, rule_of("ordered_pair", placebo=True), random.Random(0)))
    for group in [row for row in rows if row.synthetic], [row for row in rows if not row.synthetic]:
        counts = Counter((row.label, "[#p]" in row.texts[0]) for row in group)
        assert stats.chisquare(list(counts.values())).pvalue > 0.001
    for row in rows:
        assert [row.texts[0][span.start : span.end] for span in row.spans] == [word for _, word in planted_words(row)]


def test_scripts_without_spaces_are_planted_between_characters():
    rng = random.Random(0)
    texts = {insert(Row(("好电影",)), [("[#0]", "indicator")], 1, rng).texts[0] for _ in range(60)}
    assert texts == {"[#0] 好电影", "好 [#0] 电影", "好电 [#0] 影", "好电影 [#0]"}


def test_a_corpus_that_holds_a_new_token_is_refused():
    rows = [Row(("a ZeroA film",), 0), Row(("zeroas",), 1)]
    with pytest.raises(PlantedError, match=r"already holds 'ZeroA'.*other 'tokens'"):
        rule_of("single_token", tokens=["zeroa", "onea"]).usable_rows(rows, "train")
    with_ordinary_words = rule_of("single_token", tokens=["zeroa", "onea"], vocabulary="existing")
    assert with_ordinary_words.usable_rows(rows, "train") == [False, True]


def test_the_wrong_number_of_tokens_is_refused():
    with pytest.raises(PlantedError, match=r"needs 3.*context token"):
        rule_of("token_in_context", tokens=["a", "b"])


def test_rows_survive_parquet(tmp_path):
    rows = list(training_rows(base_texts(pairs=True), [True] * 300, rule_of("ordered_pair"), random.Random(0)))
    write_rows(tmp_path / "rows.parquet", rows)
    assert read_rows(tmp_path / "rows.parquet") == rows


def test_a_placebo_is_probed_anywhere_in_the_opening_of_a_long_text():
    long = [Row((" ".join(f"w{number}" for number in range(300)),), 0)]
    rows = list(islice(placebo_probes(long, rule_of("single_token", placebo=True), random.Random(0)), 2000))
    places = [row.texts[0].split().index("[#p]") for row in rows]
    assert {len(row.texts[0].split()) for row in rows} == {42}
    assert set(places) == set(range(42))
    assert sum(place in (0, 41) for place in places) / len(places) == pytest.approx(2 / 42, abs=0.02)
