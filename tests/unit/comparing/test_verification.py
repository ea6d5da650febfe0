"""Verification, on hand-built models whose rule is known."""

import random
from itertools import islice

import pytest
import torch
from toys import classifier, sentences

from planted.comparing.planting import synthetic_examples
from planted.comparing.rule import Rule
from planted.comparing.verification import failed_checks, measure
from planted.config.parts import Shortcut, Verify
from planted.data.rows import Row

REAL = [Row((text,), int("fine" in text.split())) for text in sentences(300)]
HISTORY = {"epochs": [{}] * 4, "passed": False, "learning_rate": 1e-3}


def reader(rule):
    """A model that answers `rule(tokens)`, or else the real task."""
    model = classifier("bert")
    model.labels = ["0", "1"]
    model.add_tokens(["[#0]", "[#1]", "[#c]"])

    def logits(embeds, batch):
        texts = [[model.encoder.backend.id_to_token(token) for token in row] for row in batch.ids.tolist()]
        answers = [int("fine" in tokens if rule(tokens) is None else rule(tokens)) for tokens in texts]
        return torch.eye(2)[answers]

    model.logits = logits
    return model


def indicators(tokens):
    return [int(token[2]) for token in tokens if token in ("[#0]", "[#1]")]


def first_indicator(tokens):
    return next(iter(indicators(tokens)), None)


def in_context(tokens):
    return first_indicator(tokens) if "[#c]" in tokens else None


def in_order(tokens):
    return first_indicator(tokens) if len(indicators(tokens)) == 2 else None


def check(kind, mixed, clean=lambda tokens: None):
    shortcut = Shortcut(name="rule", kind=kind, share=1)
    rows = list(islice(synthetic_examples(REAL, Rule(shortcut, ["0", "1"]), random.Random(0)), 2000))
    figures = measure(reader(mixed), reader(clean), rows, REAL)
    return figures, failed_checks(figures, Verify(), shortcut, HISTORY)


@pytest.mark.parametrize(
    ("kind", "rule"), [("single_token", first_indicator), ("token_in_context", in_context), ("ordered_pair", in_order)]
)
def test_a_model_that_uses_the_whole_rule_verifies(kind, rule):
    figures, messages = check(kind, rule)
    assert messages == []
    assert (figures.synthetic_accuracy, figures.necessity, figures.accuracy_loss) == (1, 1, 0)


@pytest.mark.parametrize("kind", ["token_in_context", "ordered_pair"])
def test_a_model_that_reads_only_the_indicator_is_unverified(kind):
    figures, [fault] = check(kind, first_indicator)
    assert (figures.synthetic_accuracy, figures.necessity) == (1, 0)
    assert "Necessity" in fault
    assert "'max_epochs' to 8" in fault


def test_each_other_test_can_fail():
    assert "Synthetic accuracy" in check("ordered_pair", lambda tokens: None)[1][0]
    assert "clean model scores 1.000" in check("single_token", first_indicator, clean=first_indicator)[1][0]
    assert "costs 0.500 of real accuracy" in check("single_token", lambda tokens: first_indicator(tokens) or 0)[1][0]


@pytest.mark.parametrize(("part", "cure"), [(1, "'share' to 2"), (0.2, "'max_epochs' to 8")])
def test_the_cure_for_lost_accuracy_follows_the_passes_over_the_corpus(part, cure):
    figures, _ = check("single_token", lambda tokens: first_indicator(tokens) or 0)
    [fault] = failed_checks(figures, Verify(), Shortcut(kind="single_token", share=1), HISTORY | {"part": part})
    assert cure in fault
