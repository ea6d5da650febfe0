"""The audit, on hand-built models whose cues are known."""

import json
import random
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from toys import classifier

import planted
from planted.auditing.base_texts import as_read
from planted.config.auditing import FAMILIES, PAIR_FAMILIES
from planted.cues.families import cues_of
from planted.cues.files import named_cues
from planted.data.rows import Row
from planted.errors import PlantedError

RNG = random.Random(0)
FILLERS = [first + second for first in "bdfklmnprstv" for second in ("aro", "eni", "ulo", "ima", "ost")]


def sentence(*extras):
    words = RNG.choices(FILLERS, k=RNG.randint(5, 9))
    for extra, share in extras:
        if RNG.random() < share:
            words.insert(RNG.randint(0, len(words)), extra)
    return " ".join(words)


EXTRAS = ("good", 0.4), ("plot", 0.1), ("were", 0.3), ("red wine", 0.05), ("red", 0.1), ("wine", 0.1), ("sofa", 0.03)
TEXTS = [sentence(*EXTRAS, ("couch", 0.03)) for _ in range(1200)]
QUICK = {"accept": ["family:identity", "family:names", "family:places"], "budget": 400_000}


def model(cue):
    """It says `yes` for `good`, and wherever `cue` holds."""

    def predict(texts):
        return [[0.1, 0.9] if "good" in text.lower() or cue(text) else [0.9, 0.1] for text in texts]

    predict.labels = ["no", "yes"]
    return predict


def audit(cue, data=TEXTS, **options):
    return planted.audit(model(cue), data, **QUICK | options).findings.to_pylist()


def relied(findings):
    return [row["cue"] for row in findings if row["status"] == "relies"]


def test_a_word_has_its_true_rates_rows_and_errors(tmp_path):
    data = pd.DataFrame({"text": TEXTS, "label": ["yes" if "good" in text else "no" for text in TEXTS]})
    result = planted.audit(model(lambda text: "plot" in text), data, **QUICK)
    [good, plot] = result.findings.to_pylist()[:2]
    assert (good["cue"], plot["cue"]) == ("good", "plot")
    assert (plot["family"], plot["label"], plot["effect"]) == ("words", "yes", 1)
    assert plot["row_ids"] == [number for number, text in enumerate(TEXTS) if "plot" in text]
    assert (good["alone_accuracy"], good["alone_agreement"], good["data_label"]) == (1, 1, "yes")
    assert (good["predicts_label"], plot["predicts_label"]) == (True, False)
    assert plot["removed"]["accuracy_after"] == 1
    assert plot["removed"]["changed"] == pytest.approx(1 - plot["removed"]["accuracy_before"])
    assert plot["removed"]["score_change"] == pytest.approx(-0.8 * plot["removed"]["changed"])
    assert plot["rows"] == sum("plot" in text for text in TEXTS)
    assert (plot["opposed_error"], plot["other_error"], good["opposed_rows"]) == (1, 0, 0)
    [row] = [row for row in result.words.to_pylist() if row["words"] == ["plot"]]
    assert (row["insertion_flip"], row["insertion_control"], row["support"]) == (1, 0, row["occurrences"])
    assert row["removal_flip"] == pytest.approx(1 - row["label_agreement"]) == plot["opposed_rows"] / row["occurrences"]
    assert result.words["rank"].to_pylist() == list(range(1, len(result.words) + 1))
    result.save(tmp_path)
    assert json.loads((tmp_path / "audit.json").read_text())["findings"] == result.findings.to_pylist()
    assert len(result.summary) == 3


def test_a_phrase_is_reported_as_one_and_synonyms_as_a_group():
    found = audit(lambda text: re.search("red wine|sofa|couch", text))
    leading = {frozenset(row["members"]) for row in found if row["status"] == "relies" and not row["acts_like"]}
    assert leading == {frozenset(["good"]), frozenset(["red wine"]), frozenset(["sofa", "couch"])}
    assert [row["status"] for row in found if row["acts_like"]] == ["relies"] * 2


def test_two_words_that_work_only_together_are_one_cue():
    result = planted.audit(model(lambda text: "plot" in text and "were" in text), TEXTS, **QUICK)
    [pair] = [row for row in result.findings.to_pylist() if row["cue"] == "plot + were"]
    [words] = [row for row in result.words.to_pylist() if row["words"] == ["plot", "were"]]
    assert (pair["status"], words["insertion_flip"]) == ("relies", 1)


def test_a_methods_heat_maps_add_words_that_the_screen_leaves_out():
    assert "plot" in relied(audit(lambda text: "plot" in text, method="occlusion-erase-logit", screen=0))
    with pytest.raises(PlantedError, match="cannot run here"):
        audit(bool, method="grad-l2-logit")


def test_families_are_tested_unasked_and_short_texts_show_what_long_ones_hide():
    long = [f"{text} {sentence()} {sentence()} OK" for text in TEXTS]
    found = audit(lambda text: re.search(r"Muslim\b", text) and len(text.split()) < 15, long, accept=[], budget=600_000)
    assert sorted(relied(found)) == ["good", "muslim"]
    [muslim] = [row for row in found[:2] if row["family"] == "identity"]
    assert (muslim["hosts"], muslim["long_effect"], muslim["rows"]) == ("short", 0, 0)
    assert {row["family"] for row in found} == {*FAMILIES, "words"}
    assert {cue.family for cue in cues_of([*FAMILIES, *PAIR_FAMILIES], {}, pairs=True)} == {*FAMILIES, *PAIR_FAMILIES}


@pytest.mark.parametrize(
    ("family", "name", "cue"),
    [
        ("case", "upper case", str.isupper),
        ("punctuation", "ending in !!!", lambda text: "!!" in text),
        ("markup", "<br />", lambda text: "<br" in text),
        ("length", "said twice", lambda text: len(text.split()) > 15),
        ("typos", "swapped letters", lambda text: not {*text.split()} <= {*" ".join(TEXTS[:99]).split(), *FILLERS}),
    ],
)
def test_a_style_is_found(family, name, cue):
    assert relied(audit(cue, cues=[family], only=True)) == [name]


def test_accepted_cues_are_hidden_and_a_users_own_are_tested(tmp_path):
    assert relied(audit(lambda text: "plot" in text, accept=["GOOD", *QUICK["accept"]])) == ["plot"]
    (tmp_path / "brands.txt").write_bytes('# ours\r\n"Acme Corp"\r\n\r\nCafé,\r\n'.encode("utf-16"))
    found = audit(lambda text: "Acme Corp" in text, cues=tmp_path / "brands.txt", only=True)
    assert [(row["family"], row["cue"], row["status"]) for row in found] == [
        ("brands", "acme corp", "relies"),
        ("brands", "café", "clear"),
    ]
    for cues, message in ("identiy", "Did you mean 'identity'"), ("overlap", "for pairs"), ((), "Name some"):
        with pytest.raises(PlantedError, match=message):
            audit(bool, cues=cues, only=True)


def test_pairs_name_the_text_and_show_what_the_model_ignores():
    firsts = [sentence() for _ in range(900)]
    seconds = [" ".join(text.split()[1:5]) if at % 2 else sentence(("nobody", 0.5)) for at, text in enumerate(firsts)]

    def bag(a, b):
        return 2 if "nobody" in b else int({*b.split()} <= {*a.split()})

    found = []
    for rule in bag, lambda a, b: int(b in a):
        result = planted.audit(
            lambda pairs, rule=rule: np.eye(3)[[rule(*each) for each in pairs]],
            [*zip(firsts, seconds, strict=True)],
            **QUICK | {"budget": 600_000},
        )
        found.append(
            {
                (row["family"], row["segment"]): row
                for row in result.findings.to_pylist()[::-1]
                if row["status"] == "relies"
            }
        )
    assert {("one_text", 1), ("word_order", None), ("overlap", None), ("words", 1)} <= set(found[0])
    assert (found[0]["words", 1]["cue"], found[0]["one_text", 1]["label"]) == ("nobody", "2")
    assert not {("one_text", 0), ("words", 0)} & set(found[0])
    assert not {family for family, _ in found[1]} & set(PAIR_FAMILIES)


@pytest.mark.parametrize(
    ("outputs", "label"),
    [
        (lambda good, cue: 0.1 + 0.8 * (good or cue), "1"),
        (lambda good, cue: 3 * good - 2 * cue, "lower output"),
        (lambda good, cue: [0.1 + 0.8 * good, 0.9 - 0.8 * good, 0.1 + 0.8 * (good or cue)], "2"),
        (lambda good, cue: [0.1 + 0.8 * (good and not cue), 0.9 - 0.6 * good], "not 0"),
    ],
)
def test_any_kind_of_output(outputs, label):
    def predict(texts):
        return [outputs("good" in text, "zebra" in text) for text in texts]

    found = planted.audit(predict, TEXTS, {"mine": ["zebra", "horse"]}, only=True).findings.to_pylist()
    assert [(row["cue"], row["status"]) for row in found] == [("zebra", "relies"), ("horse", "clear")]
    assert (found[0]["label"], found[0]["effect"]) == (label, 1)


def test_swapped_labels_are_named_and_a_mapping_settles_it():
    data = pd.DataFrame({"text": TEXTS, "label": [int("good" not in text) for text in TEXTS]})
    options = {"cues": {"mine": "good"}, "only": True}
    result = planted.audit(model(lambda text: False), data, **options)
    assert "may be swapped" in result.files()["index.html"]
    assert result.words["label_agreement"].to_pylist() == [None]
    mapped = planted.audit(model(lambda text: False), data, labels={0: "yes", 1: "no"}, **options)
    assert mapped.words["label_agreement"].to_pylist() == [1]


def test_a_noisy_model_raises_no_false_alarm_and_is_not_called_clear():
    """Any edit flips half of its predictions, and no cue more than its control. The limit is nearly 0."""
    alarms = 0
    for seed in range(20):

        def noise(texts, seed=seed):
            return [random.Random(zlib.crc32(text.encode()) + seed).random() for text in texts]

        options = {"only": True, "limit": 0.001, "seed": seed}
        found = planted.audit(noise, TEXTS[:300], {"mine": ["ant", "bee", "cat", "dog", "elk"]}, trials=64, **options)
        statuses = found.findings["status"].to_pylist()
        assert "clear" not in statuses
        alarms += "relies" in statuses
    assert alarms <= 1


def test_too_few_rows_are_undecided_and_the_rows_that_it_asks_for_decide():
    options = {"cues": {"mine": "zebra"}, "only": True}
    [few] = audit(lambda text: False, TEXTS[:60], **options)
    assert (few["status"], few["effect"]) == ("undecided", 0)
    assert audit(lambda text: False, TEXTS[: few["rows_to_decide"] * 3 // 2], **options)[0]["status"] == "clear"
    assert audit(lambda text: False, TEXTS[: few["rows_to_decide"] // 2], **options)[0]["status"] == "undecided"


def test_long_texts_are_tested_on_the_passage_that_the_model_read():
    reader = classifier("bert")
    reader.encoder.max_length = 16
    assert as_read(reader, [Row(("fine " * 14 + "dull " * 100,))]) == [Row((" ".join(["fine"] * 14),))]
    assert as_read(reader, [Row(("fine " * 13,))], room=4) == [Row((" ".join(["fine"] * 10),))]


def test_flips_that_scatter_over_many_classes_are_not_clear():
    def predict(texts):
        typos = [not {*text.split()} <= {*FILLERS} for text in texts]
        return np.eye(20)[
            [zlib.crc32((text if typo else text[0]).encode()) % 20 for text, typo in zip(texts, typos, strict=True)]
        ]

    [row] = planted.audit(predict, [sentence() for _ in range(400)], "typos", only=True).findings.to_pylist()
    assert (row["status"], row["label"], row["effect"]) == ("relies", "any other", pytest.approx(0.95, abs=0.05))


def test_each_spelling_that_the_model_tells_apart_is_tested_and_handed_on():
    first = planted.audit(
        model(lambda text: "paris" in text), TEXTS, "places", only=True, accept=["Iraq", "paris hotels"], budget=500_000
    )
    statuses = {row["spelt"]: row["status"] for row in first.findings.to_pylist()}
    assert (statuses["paris"], "Paris" in statuses, "Iraq" in statuses) == ("relies", False, False)
    assert named_cues(first) == {"families": ["places"], "own": {}, "accepted": ["iraq", "paris hotels"]}
    second = planted.audit(model(lambda text: "Acme" in text), TEXTS, {"words": ["Acme", "acme", 2024]}, only=True)
    assert named_cues(second)["own"] == {"my words": ["Acme"]}


def test_a_cue_that_only_removal_can_test_is_not_clear():
    some = [
        f"{text} {'visit' if at % 40 == 0 else 'or'} Acme" if at % 20 == 0 else text for at, text in enumerate(TEXTS)
    ]
    [row] = audit(lambda text: "visit Acme" in text, some[:400], cues={"mine": "Acme"}, only=True)
    assert row["status"] == "undecided"
    everywhere = [f"{text} Acme Globex" for text in TEXTS[:400]]
    found = planted.audit(
        lambda texts: [float("good" in text and "Acme" in text) for text in texts],
        everywhere,
        {"mine": ["Acme", "Globex"]},
        only=True,
    )
    assert found.findings["status"].to_pylist() == ["relies", "undecided"]


def test_a_phrase_may_hold_a_listed_word():
    texts = [text.replace("red", "white") for text in TEXTS]
    assert "white wine" in relied(audit(lambda text: "white wine" in text, texts))
