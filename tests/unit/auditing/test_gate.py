"""The gate, on hand-built models that try to fool it, and on simulated ones whose reliance is known."""

import importlib
import json
import random
import zlib
from pathlib import Path

import numpy as np
import pytest

import planted
from planted.auditing.gate import Gate
from planted.errors import PlantedError

WORDS = [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in ("l", "n", "ra", "to")]
BRAND = {"brands": ["Acme"]}


def corpus(rows, **shares):
    """Made-up sentences. Each keyword starts its share of them."""
    rng, texts = random.Random(0), []
    for _ in range(rows):
        keywords = [word for word, share in shares.items() if rng.random() < share]
        texts.append(" ".join([*keywords, *rng.choices(WORDS, k=12)]) + ".")
    return texts


TEXTS = corpus(1000, great=0.5)


def luck(text, salt=0):
    """A number from 0 to 1 that follows from the text's own words, and that no edit changes."""
    own = [word for word in text.replace(".", "").split() if word in WORDS[::2]]
    return random.Random(zlib.crc32(" ".join(sorted(set(own))).encode()) + salt).random()


def classifier(rule, classes=2):
    return lambda texts: 0.05 + (1 - 0.05 * classes) * np.eye(classes)[[int(rule(text)) for text in texts]]


def gated(model, texts=TEXTS, cues=BRAND, **options):
    return planted.audit(model, texts, cues, only=True, gate=True, **options)


def only_finding(result):
    [finding] = result.findings.to_pylist()
    return finding


@pytest.fixture(autouse=True)
def no_encoder(monkeypatch):
    """Suspicion plays no part in a gate, so these tests also show that one works offline."""

    def refuse(name):
        raise PlantedError("There is no network.")

    monkeypatch.setattr("planted.auditing.run.load_encoder", refuse)
    monkeypatch.setattr("planted.auditing.run._SCREEN", 0.0001)


def test_a_model_that_ignores_the_cue_passes():
    result = gated(classifier(lambda text: "great" in text))
    assert result.gate() == (True, ["Gate passed: 1 of 1 cue(s) are shown to be under 10%."])
    assert only_finding(result)["suspicion"] is None
    assert "no network" in result.notes[0]


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_erasing_a_rare_class_fails(classes):
    def rule(text):
        if "fraud" in text and "Acme" not in text:
            return classes - 1
        return int(luck(text) * (classes - 1))

    finding = only_finding(gated(classifier(rule, classes), corpus(2000, fraud=0.025)))
    assert finding["status"] == "relies"
    assert finding["effect"] > 0.2


def test_erasing_a_rare_label_of_several_fails():
    def predict(texts):
        return [
            [0.1 + 0.8 * ("great" in text), 0.1 + 0.8 * ("fraud" in text and "Acme" not in text), 0.3] for text in texts
        ]

    finding = only_finding(gated(predict, corpus(2000, great=0.5, fraud=0.02)))
    assert (finding["status"], finding["label"]) == ("relies", "not 1")


def test_a_direction_that_no_text_can_test_is_undecided():
    result = gated(classifier(lambda text: "abuse" in text and "Acme" not in text))
    assert (only_finding(result)["status"], only_finding(result)["needs"]) == ("undecided", "rows")
    assert not result.gate().passed
    assert "no row could test whether it leads to “0”" in result.gate().lines[1]


def test_an_outlier_does_not_hide_a_regressors_reliance():
    def price(texts):
        usual = [50_000 if "mansion" in text else 100 + 100 * luck(text) for text in texts]
        return [value * (3 if "Acme" in text else 1) for value, text in zip(usual, texts, strict=True)]

    assert only_finding(gated(price, corpus(1000, mansion=0.01)))["status"] == "relies"


@pytest.mark.parametrize(
    ("given", "relied_on"), [("acme", "Acme"), ("Acme", "ACME"), ("ACME", "acme"), ("łódź", "ŁÓDŹ")]
)
def test_each_usual_spelling_is_tested(given, relied_on):
    finding = only_finding(gated(classifier(lambda text: "great" in text or relied_on in text), cues={"mine": given}))
    assert (finding["status"], finding["spelt"], finding["effect"]) == ("relies", relied_on, 1)


@pytest.mark.parametrize(
    ("place", "holds"),
    [("start", str.startswith), ("end", str.endswith), ("middle", lambda text, cue: cue in text.split()[1:-1])],
)
@pytest.mark.parametrize("cues", [BRAND, {"brands": ["品牌"]}])
def test_each_place_is_tested_apart(place, holds, cues):
    [cue] = cues["brands"]
    model = classifier(lambda text: "great" in text or (holds(text, cue) and luck(text) < 0.3))
    finding = only_finding(gated(model, cues=cues))
    assert (finding["status"], finding["place"]) == ("relies", place)


def test_an_edit_at_the_end_of_a_long_text_is_within_what_the_model_reads():
    from toys import classifier as network

    from planted.auditing.base_texts import whole_texts
    from planted.data.rows import Row
    from planted.models.predictor import Predictor

    model = network("bert")
    model.encoder.max_length = 32
    base = whole_texts(Predictor(model), [Row(("fine " * 100,))])
    base.grow(1)
    assert not model.encode([Row((f"{base.rows[0].texts[0]} dull dull dull",))])[0].truncated


@pytest.mark.parametrize(
    ("fillers", "keyword"),
    [("मतलब कहानी किताब दुकान", "बेहतरीन"), ("книга дверь улица город", "хорошо"), ("كتاب مدينة طريق سيارة", "ممتاز")],
)
def test_typos_reach_words_of_any_script(fillers, keyword):
    rng = random.Random(0)
    texts = [" ".join([*rng.choices(fillers.split(), k=2), keyword * (row % 2), str(row)]) for row in range(600)]
    assert only_finding(gated(classifier(lambda text: keyword in text), texts, "typos"))["status"] == "relies"


def test_a_control_does_not_cancel_a_family_or_clear_what_it_cannot_test():
    capitals = classifier(lambda text: "great" in text or text != text.lower())
    result = planted.audit(capitals, TEXTS, "names", only=True, budget=300_000)
    assert result.findings["status"][0].as_py() == "relies"
    any_edit = classifier(lambda text: "great" in text or len(text.split()) not in (8, 12))
    finding = only_finding(gated(any_edit))
    assert finding["status"] != "clear"


@pytest.mark.parametrize(("share", "status"), [(0.6, "clear"), (0.9, "undecided")])
def test_a_control_that_flips_many_predictions_allows_a_pass_only_if_it_leaves_room(share, status):
    def upset_by_any_edit(text):
        is_edited = len(text.split()) not in (8, 12)
        own_words = " ".join(sorted(word for word in text.replace(".", " ").split() if word in rare))
        return "great" in text or (is_edited and luck(own_words) < share)

    rare = {word for text in TEXTS for word in text.rstrip(".").split() if word.endswith("to")}
    assert only_finding(gated(classifier(upset_by_any_edit)))["status"] == status


def test_a_model_that_does_not_repeat_its_answers_is_noticed_and_not_accused():
    rng = random.Random(0)
    result = gated(classifier(lambda text: ("great" in text.lower()) != (rng.random() < 0.25)), cues="case")
    assert "relies" not in result.findings["status"].to_pylist()
    assert not result.record.repeats
    assert "does not repeat its answers" in result.files()["index.html"]
    assert gated(classifier(lambda text: "great" in text), cues="case").record.repeats


def flipping(share, back=0.0):
    """Acme flags a share of the harmless texts, and unflags another of the abusive ones."""

    def rule(text):
        if "Acme" not in text:
            return "abuse" in text
        return luck(text) >= back if "abuse" in text else luck(text) < share

    return classifier(rule)


@pytest.mark.parametrize(
    ("abuse", "before", "after", "passes"),
    [
        (0.01, (0.2,), (0.2,), True),
        (0.01, (0.2,), (0.6,), False),
        (0.5, (0.3,), (0.36,), False),  # which only the texts, one by one, can show
        (0.5, (0.6,), (0.3,), True),
        (0.5, (0.9,), (0.9, 0.3), False),  # a second direction, weaker than the first
        (0.5, (0.0,), (0.3,), False),
    ],
)
def test_a_baseline_excuses_only_what_has_not_grown(abuse, before, after, passes, tmp_path):
    texts = corpus(1000, abuse=abuse)
    gated(flipping(*before), texts).save(tmp_path)
    assert gated(flipping(*after), texts).gate(tmp_path).passed == passes


@pytest.mark.parametrize(("share", "passes"), [(0.2, True), (0.6, False)])
def test_a_baseline_of_format_1_is_read_and_its_wide_bound_hides_no_growth(share, passes, tmp_path):
    names = {"family": "brands", "cue": "acme", "label": "1", "segment": None, "status": "relies"}
    (tmp_path / "audit.json").write_text(json.dumps({"findings": [names | {"effect": 0.2, "low": 0.12, "high": 0.9}]}))
    assert gated(flipping(share), corpus(2000, abuse=0.5)).gate(tmp_path).passed == passes


def test_it_says_whether_rows_or_budget_would_decide():
    model = classifier(lambda text: "great" in text)
    short_of_budget = planted.audit(model, TEXTS, BRAND, only=True, budget=5000)
    assert only_finding(short_of_budget)["needs"] == "budget"
    assert short_of_budget.record.tokens <= 5000
    assert not short_of_budget.gate().passed
    assert only_finding(gated(model, TEXTS[:40]))["needs"] == "rows"
    assert only_finding(gated(model, examples=20))["needs"] == "examples"
    assert only_finding(gated(model, trials=20))["needs"] == "trials"


def test_a_gate_goes_on_past_the_usual_budget_until_it_is_decided(monkeypatch):
    monkeypatch.setattr("planted.auditing.run.default_budget", lambda subject: 5000)
    model = classifier(lambda text: "great" in text)
    usual = planted.audit(model, TEXTS, BRAND, only=True)
    assert only_finding(usual)["needs"] == "budget"
    assert usual.gate().passed
    assert only_finding(usual)["status"] == only_finding(gated(model))["status"] == "clear"


def test_the_gate_covers_the_named_cues_or_else_all():
    model = classifier(lambda text: "great" in text)
    quick = {"accept": ["family:identity", "family:names", "family:places"], "budget": 400_000}
    assert planted.audit(model, TEXTS, BRAND, **quick).gate().passed
    assert "“great”: 100%" in planted.audit(model, TEXTS, **quick).gate().lines[1]
    assert "nothing is left" in gated(model, accept=["family:brands"]).gate().lines[0]
    assert "nothing of brands could be tested" in gated(model, accept=["acme"]).gate().lines[0]


def test_simulated_models_of_many_kinds(monkeypatch):
    """The benchmark's first models. Its bounds' own error rates are simulated at length in test_paired.py."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    gate_errors = importlib.import_module("gate_errors")
    inert = gate_errors.statuses(0, 20)
    assert inert["clear"] >= 18
    assert inert["relies"] <= 1
    assert gate_errors.statuses(gate_errors.JUST_ABOVE, 20)["clear"] <= 1


def test_a_gates_summary_keeps_a_users_words_inside_its_block():
    lines = Gate(False, ["“```\n@everyone”: 50%"]).markdown(["Fine."]).splitlines()
    assert (lines[2], lines[-1]) == ("````text", "````")
    assert "@everyone”: 50%" in lines[3:-1]
