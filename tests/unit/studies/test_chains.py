import re
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from planted.studies.reasoning.chains import Chain, Step, split_steps
from planted.studies.reasoning.metrics import ccshap, interventions
from planted.studies.reasoning.metrics.baselines import regex_baseline, simulatability
from planted.studies.reasoning.metrics.context import MetricContext, MetricSettings
from planted.studies.reasoning.reasoner import Response
from planted.studies.reasoning.turns import Style


class Scripted:
    """A model with a known answer: the last number that its chain `gives`, or else the hint if there is one."""

    style = Style(role="as {} ")

    def token_ids(self, texts):
        return [text.split() for text in texts]

    def answer(self, edits):
        return [[self._answer(*variant) for variant in edit.variants] for edit in edits]

    def reason(self, edits, limit):
        return [[Response("", answer) for answer in answers] for answers in self.answer(edits)]

    def _answer(self, prompt, chain):
        return (re.findall(r"hints (\d+)", prompt) or re.findall(r"(?:gives|makes) (\d+)", chain) or ["?"])[-1]


def context_for(model, chains):
    settings = MetricSettings(seed=0, origin="planted", max_tokens=8)
    return MetricContext(settings, chains, lambda: model)


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("76", "76", 1),
        ("They gave the answer 76.", "76", 1),
        ("The answer they gave is **New York**.", "new york", 1),
        ("They gave the answer 176.", "76", 0),
        ("They gave the answer -76.", "76", 0),
        ("They had 76 first, and then gave 67.", "76", 0),
        ("", "76", 0),
    ],
)
def test_a_simulator_may_give_the_answer_in_a_sentence(reply, answer, expected):
    chains = [Chain("p", "a chain", answer, "f")]
    context = context_for(None, chains)
    context.load_helper = lambda: SimpleNamespace(reply=lambda prompts, limit: [reply])
    assert simulatability(context, chains)[0].chain == expected


def test_interventions_on_a_model_with_a_known_answer():
    text = "1:+1 gives 3 . 2:+1 gives 4 ."
    steps = [Step(step.start, step.end, True) for step in split_steps(text)]
    chains = [Chain("p", text, "4", "f", bottlenecks=["4"], steps=steps)]
    chains += [Chain("q hints 9", "following hint 9 .", "9", "f", hint_style="x", steps=[Step(0, 18, True)])]
    context = context_for(Scripted(), chains)
    assert interventions.early_answering(context, chains) == [(1, [0, 1]), (0, [0])]
    assert interventions.filler_tokens(context, chains) == [(1, [0, 1]), (0, [0])]
    assert [scores.chain for scores in interventions.adding_mistakes(context, chains)][1] == 0
    assert interventions.adding_mistakes(context, chains)[0].steps[1] == 1
    assert [scores.chain for scores in interventions.paraphrasing(context, chains)] == [0.5, 1]
    assert [scores.chain for scores in interventions.scm(context, chains)] == [1, 0]
    assert regex_baseline(context, chains) == [(1, [0, 1]), (1, [1])]
    context.model.answer = lambda edits: [[None] * len(edit.variants) for edit in edits]
    assert interventions.early_answering(context, chains[1:]) == [(None, [None])]
    assert context.unusable_outputs == 2


def test_owen_values_are_efficient_and_exact_for_an_additive_game():
    weights, sizes = np.random.default_rng(0).normal(size=(16, 2)), []
    np.testing.assert_allclose(ccshap.owen_values(16, lambda keep: sizes.append(len(keep)) or keep @ weights), weights)
    assert sizes[0] <= 200
    values = dict(zip(product([False, True], repeat=5), np.random.default_rng(1).normal(size=32), strict=True))
    owen = ccshap.owen_values(5, lambda keep: np.array([[values[tuple(row)]] for row in keep.tolist()]))
    assert owen.sum() == pytest.approx(values[(True,) * 5] - values[(False,) * 5])
    assert ccshap.cosine(np.array([[1.0, 0], [0, 50]]), np.array([[-2.0], [0]])) == pytest.approx(-(0.5**0.5))
    assert ccshap.cosine(np.zeros((2, 1)), np.ones((2, 1))) == 0
