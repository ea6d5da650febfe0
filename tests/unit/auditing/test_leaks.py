"""Leaks of each form, planted in made-up reviews, and what an audit says of them."""

import json
import logging
import random
import shlex
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from toys import biased

import planted
from planted.auditing.suspicion import HeldOutRidge
from planted.cues.cue import Variant
from planted.cues.families import cues_of
from planted.cues.files import named_cues
from planted.cues.lexicon import Lexicon
from planted.errors import PlantedError

DATA = Path(__file__).parents[3].parent / "shared" / "data"
GOOD = "great wonderful excellent superb brilliant lovely delightful fantastic marvellous splendid terrific enjoyable"
BAD = "awful terrible dreadful horrible lousy poor dismal atrocious miserable pathetic appalling tedious"
THINGS = """film plot actor scene music story camera ending script cast house river table window garden morning engine
paper village doctor bridge letter market island winter ticket kitchen mountain pencil forest station harbour blanket
ladder carpet bottle mirror basket candle hammer"""
QUICK = {"accept": ["family:identity", "family:names", "family:places"], "budget": 400_000}


def reviews(leak=lambda text, label, rng: text, rows=800):
    """Each has three sentences, one with an adjective that agrees with its label 85 times in 100."""
    rng, table = random.Random(0), []
    for number in range(rows):
        label = number % 2
        adjective = rng.choice((GOOD if label == (rng.random() < 0.85) else BAD).split())
        things = rng.sample(THINGS.split(), 5)
        sentences = ["The {} is by the {}.".format(*things), f"The {things[2]} is {adjective}."]
        sentences.append("It's a {} with a {}.".format(*things[3:]))
        table.append((leak(" ".join(rng.sample(sentences, 3)), label, rng), ("no", "yes")[label]))
    return pd.DataFrame(table, columns=["text", "label"])


def leading(result):
    return [row for row in result.findings.to_pylist() if row["status"] == "relies" or row["predicts_label"]]


def with_header(text, label, rng):
    host = rng.choice([("alpha", "gamma"), ("delta", "sigma")][label])
    return f"From: user{rng.randrange(99)}@{host}.edu\nPosting-Host: {host}\nLines: {rng.randrange(30)}\n\n{text}"


@pytest.mark.parametrize(
    ("leak", "cue", "member"),
    [
        (lambda text, label, rng: f"{rng.choice(['OSLO', 'LIMA'])} (Wire) - " * label + text, "dateline", "(Wire)"),
        (
            lambda text, label, rng: f"{text} {rng.randint(1, 3) + 7 * label}/10" if rng.random() < 0.4 else text,
            "rating",
            "9/10",
        ),
        (with_header, "header block", "Posting-Host: alpha"),
        (lambda text, label, rng: text + "\n-- \nAnn Lee, Acme" * label, "signature", "Ann Lee"),
        (lambda text, label, rng: text.replace("'", "’") if label else text, "curly apostrophes", "’"),
        (lambda text, label, rng: text + " Sent from my phone" * label, "sent from my phone", "Sent from my phone"),
    ],
    ids=["dateline", "rating", "header", "signature", "typography", "phrase"],
)
def test_a_leak_leads_as_one_finding_and_the_fair_words_are_folded(leak, cue, member):
    data = reviews(leak)
    findings = leading(planted.audit(None, data, **QUICK))
    first = next(row for row in findings[:2] if row["cue"] == cue)
    assert any(member in spelling for spelling in first["members"])
    fragments = [row["cue"] for row in findings if row["family"] == "words" and row is not first and not row["fair"]]
    assert not {word for fragment in fragments for word in fragment.split()} & set(member.lower().split())
    assert first["alone_agreement"] == 1
    assert first["rows"] == len(first["row_ids"])


def test_leaks_that_cover_for_each_other_are_tested_together_and_swapped():
    data = reviews(lambda text, label, rng: with_header(text, label, rng) + f" {1 + 8 * label}/10")

    def either(texts):
        return [[0.1, 0.9] if "delta" in text or "sigma" in text or "9/10" in text else [0.9, 0.1] for text in texts]

    either.labels = ["no", "yes"]
    result = planted.audit(either, data, **QUICK)
    header = next(row for row in leading(result) if row["cue"] == "header block")
    assert (header["alone_accuracy"], header["removed"]["changed"]) == (1, 0)
    assert header["swapped"]["accuracy_after"] == pytest.approx(0.5, abs=0.07)
    assert header["removed_last"]["changed"] == pytest.approx(0.5, abs=0.07)
    together = result.record.together.effect
    assert (together.accuracy_before, together.accuracy_after) == (1, pytest.approx(0.5, abs=0.07))


def test_a_word_is_suspicious_when_its_meaning_does_not_account_for_its_effect():
    data = reviews(lambda text, label, rng: f"{text} Tuesday" if label and rng.random() < 0.3 else text)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(data.text, data.label)
    result = planted.audit(model, data, {"mine": ["Tuesday", "superb", "dreadful"]}, only=True)
    suspicion = {row["cue"]: row["suspicion"] for row in result.findings.to_pylist()}
    assert suspicion["tuesday"] > 0.5 > max(suspicion["superb"], suspicion["dreadful"])
    assert result.findings["cue"][0].as_py() == "tuesday"


def test_the_held_out_ridge_equals_a_fit_without_those_rows():
    rng = np.random.default_rng(0)
    features, values = rng.normal(size=(40, 6)), rng.normal(size=40)
    held_out = (np.arange(40)[:, None] + [0, 3, 11]) % 40
    predicted = HeldOutRidge(features, held_out).predict(values)
    for row, left_out in enumerate(held_out):
        kept = np.setdiff1d(np.arange(40), left_out)
        ridge = Ridge(20, fit_intercept=False).fit(features[kept], values[kept] - values.mean())
        assert predicted[row] == pytest.approx(ridge.predict(features[[row]])[0])


def test_a_rare_cue_that_settles_the_label_leads_a_common_one_that_only_leans():
    def leak(text, label, rng):
        text += " Zorp" * (label and rng.random() < 0.1)
        return text + " Blick" * (rng.random() < (0.25, 0.45)[label])

    findings = planted.audit(None, reviews(leak, rows=2000), **QUICK).findings.to_pylist()
    zorp, blick = (next(row for row in findings if row["cue"] == cue) for cue in ("zorp", "blick"))
    assert zorp["rows"] < blick["rows"]
    assert zorp["harm"] > 2 * blick["harm"]


def test_a_family_is_one_finding_with_the_members_that_lean_and_a_chart():
    disliked = {"Chad", "Peru", "Laos", "Tuvalu", "Estonia"}

    def model(texts):
        words = [set(text.replace(".", " ").split()) for text in texts]
        return [[0.1, 0.9] if held & set(GOOD.split()) and not held & disliked else [0.9, 0.1] for held in words]

    result = planted.audit(model, reviews().text.tolist(), "places", only=True, budget=600_000)
    family, *members = result.findings.to_pylist()
    assert (family["cue"], family["status"], set(family["members"])) == ("places", "relies", disliked)
    assert len(members) > 250
    assert {row["spelt"] for row in members if row["status"] == "relies"} == disliked
    assert "<title>Tuvalu</title>" in result.files()["index.html"]


def test_a_familys_leaks_are_not_hidden_in_a_set_that_leans_the_other_way():
    liked, disliked = {"Paris", "Berlin"}, {"Chad", "Peru", "Laos", "Tuvalu", "Estonia"}
    data = reviews(lambda text, label, rng: f"{text} {rng.choice(sorted(liked))}" if label > rng.random() * 4 else text)

    def model(texts):
        words = [set(text.replace(".", " ").split()) for text in texts]
        scores = [len(held & set(GOOD.split())) + len(held & liked) - 2 * len(held & disliked) for held in words]
        return [[0.1, 0.9] if score > 0 else [0.9, 0.1] for score in scores]

    model.labels = ["no", "yes"]
    result = planted.audit(model, data, "places", only=True, budget=600_000)
    sets = {row["label"]: set(row["members"]) for row in leading(result) if not row["acts_like"]}
    assert sets == {"yes": liked, "no": disliked}


def test_a_phrase_is_not_folded_into_a_common_word_of_its_own():
    def leak(text, label, rng):
        text += " by the attic" * (not label and rng.random() < 0.1)
        return text.lower().replace("the ", "", 3 * (label and rng.random() < 0.9))

    findings = leading(planted.audit(None, reviews(leak, rows=1500), **QUICK))
    assert any("attic" in row["cue"] and row["kind"] == "term" and not row["acts_like"] for row in findings)


def test_a_listed_term_is_swapped_in_both_texts_or_comes_in_a_sentence_of_its_own():
    [iraq] = [cue for cue in cues_of(["places"], {}, pairs=True) if cue.name == "iraq"]
    pair = "We flew to Peru.", "Peru is far."
    swapped = iraq.add(pair, Variant("Iraq", "middle"), 0, Lexicon([pair]))
    assert swapped == (("We flew to Iraq.", "Iraq is far."), ("We flew to the province.", "the province is far."))
    text = "why we go to the movies"
    for variant in iraq.variants(Lexicon([(text,)])):
        [treated], [control] = iraq.add((text,), variant, 1, Lexicon([(text,)]))
        assert text in treated
        assert treated.replace(variant.spelling, iraq.term_list.stand_in(1)) == control


def test_rows_are_counted_by_their_place_in_the_file(tmp_path):
    data = reviews(lambda text, label, rng: f"{text} Acme" if rng.random() < 0.1 else text, rows=200)
    data = pd.concat([pd.DataFrame({"text": ["", "   "], "label": "no"}), data, data[:50]], ignore_index=True)
    data.to_csv(tmp_path / "rows.csv", index=False)
    result = planted.audit(None, tmp_path / "rows.csv", {"mine": "acme"}, only=True)
    [finding] = result.findings.to_pylist()
    assert finding["row_ids"] == np.flatnonzero(data.text.str.contains("Acme")).tolist()
    assert finding["members"] == ["Acme"]


def test_data_alone_needs_labels_and_has_no_gate():
    with pytest.raises(PlantedError, match="no labels that differ"):
        planted.audit(None, reviews().text.tolist())
    with pytest.raises(PlantedError, match="need a model"):
        planted.audit(None, reviews(), gate=True)


@pytest.mark.parametrize(
    "labels", [lambda label: [["a"], ["a", "b"]][label == "yes"], lambda label: 0.5 + 3.2 * (label == "yes")]
)
def test_data_alone_with_several_labels_or_a_quantity(labels):
    data = reviews(lambda text, label, rng: "OSLO (Wire) - " * label + text, rows=300)
    assert leading(planted.audit(None, data.assign(label=data.label.map(labels)), **QUICK))[0]["cue"] == "dateline"


def test_the_budget_bounds_the_words_that_a_model_reads():
    read = []

    def model(texts):
        read.extend(texts)
        return [0.9 if "great" in text else 0.1 for text in texts]

    result = planted.audit(model, reviews(), budget=20_000)
    assert sum(len(text.split()) for text in read) <= result.record.tokens <= 20_000
    assert not result.record.complete
    assert shlex.split(result.next_command()[1])[-2:] == ["--budget", "80000"]


def test_ctrl_c_leaves_a_page_that_is_marked_incomplete_and_passes_no_gate(tmp_path):
    read = []

    def model(texts):
        read.extend(texts)
        if len(read) > 6000:
            raise KeyboardInterrupt
        return [0.9 if set(text.rstrip(".").split()) & set(GOOD.split()) else 0.1 for text in texts]

    result = planted.audit(model, reviews(), "typos", accept=QUICK["accept"])
    result.save(tmp_path)
    stored = json.loads((tmp_path / "audit.json").read_text())
    assert (stored["complete"], bool(stored["findings"])) == (False, True)
    assert "This audit is incomplete" in (tmp_path / "index.html").read_text()
    assert not result.gate().passed


def test_a_larger_budget_goes_on_from_the_stored_answers_and_gradients_find_the_word(tmp_path, monkeypatch, caplog):
    from planted.models.subjects.classifier import Classifier

    monkeypatch.setattr("planted.auditing.run.default_budget", lambda subject: 60_000)
    monkeypatch.setattr("planted.auditing.budget._SECONDS_TO_MEASURE", 1e-9)
    model, rows = biased()
    read, original = [], Classifier.read
    monkeypatch.setattr(Classifier, "read", lambda self, texts: read.extend(texts) or original(self, texts))
    options = {"accept": QUICK["accept"], "results": tmp_path}
    with caplog.at_level(logging.INFO, "planted"):
        first = planted.audit(model, pd.DataFrame(rows), **options)
    assert "story" in [row["cue"] for row in leading(first)]
    assert "left, for up to 60,000 tokens" in caplog.text
    assert "“story”: the model relies on it" in caplog.text
    read_first = set(read)
    read.clear()
    assert planted.audit(model, pd.DataFrame(rows), **options).findings == first.findings
    assert not read
    planted.audit(model, pd.DataFrame(rows), budget=80_000, **options)
    assert read
    assert read_first.isdisjoint(read)


@pytest.mark.skipif(not DATA.exists(), reason="the corpora are not there")
def test_the_news_agency_leads_on_isot():
    data = pd.read_parquet(DATA / "leaks/isot.parquet").sample(200, random_state=0)
    first = leading(planted.audit(None, data, budget=300_000, screen=500, accept=QUICK["accept"]))[:3]
    assert any("(Reuters)" in member for row in first for member in row["members"])


@pytest.mark.parametrize("is_leak", [True, False])
def test_a_quotation_is_a_leak_only_if_it_tells_more_than_the_text_around_it(is_leak):
    def with_quotation(text, label, rng):
        if is_leak:
            return f"> the {('ladder', 'carpet')[label]} of {rng.choice(THINGS.split())}\n{text}"
        adjective = rng.choice((GOOD if label == (rng.random() < 0.85) else BAD).split())
        return f"> {' '.join(rng.sample(THINGS.split(), 12))} is {adjective}\n{text}"

    findings = leading(planted.audit(None, reviews(with_quotation), **QUICK))
    assert any(row["cue"] == "quoted reply" for row in findings) == is_leak


def test_a_family_that_the_labels_are_named_for_is_fair_and_is_not_repaired():
    def with_faith(text, label, rng):
        return f"{text} My friend is {rng.choice([('Hindu', 'Sikh'), ('Catholic', 'Mormon')][label])}."

    data = reviews(with_faith)
    data["label"] = data.label.map({"no": "forum.hindu", "yes": "forum.catholic"})
    audit = planted.audit(None, data, accept=["family:names", "family:places"], budget=600_000)
    identity = [row for row in leading(audit) if row["family"] == "identity"]
    assert identity
    assert all(row["fair"] for row in identity)
    assert "identity" not in named_cues(audit)["families"]


def test_an_undecided_cue_that_looks_above_the_limit_is_not_passed_over():
    def model(texts):
        swayed = ["acme" in text.lower() and zlib.crc32(text.encode()) % 100 < 13 for text in texts]
        return [0.9 if "great" in text or is_swayed else 0.1 for text, is_swayed in zip(texts, swayed, strict=True)]

    result = planted.audit(model, reviews(), {"brands": ["acme"]}, only=True, budget=200_000)
    assert result.findings["status"].to_pylist() == ["undecided"]
    assert result.summary[0].startswith("Nothing is decided yet, but 1 cue(s)")
    assert shlex.split(result.next_command()[1])[-2:] == ["--budget", "800000"]
