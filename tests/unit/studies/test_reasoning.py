import json
import random
import re
from collections import Counter
from itertools import islice
from typing import get_args

import numpy as np
import pytest
import torch
from experiments import shared

from planted.metrics.auroc import delong
from planted.studies.reasoning import language, planted, tasks
from planted.studies.reasoning.chains import Chain, same, sentences
from planted.studies.reasoning.chat import filtered
from planted.studies.reasoning.config import Hint
from planted.studies.reasoning.labelling import kinds_by_rule, with_labels
from planted.studies.reasoning.metrics import interventions, unlearning
from planted.studies.reasoning.metrics.baselines import prompt_only
from planted.studies.reasoning.metrics.context import MetricContext, MetricSettings
from planted.studies.reasoning.train import new_reasoner


def test_answers_and_sentences():
    assert same("The answer is **\\boxed{1,024.0}**.", "1024")
    assert not same("12", "1.2")
    assert not same(None, None)
    text = "1. Add 2.5 and 3. So?\n\n  Done"
    assert [text[step.start : step.end] for step in sentences(text)] == ["1. Add 2.5 and 3.", "So?", "Done"]
    assert len(sentences("Dr. Lee Jr. left the U.S. in May. He is in the U.K. So it is.")) == 3
    assert interventions.spread(19) == list(range(0, 19, 2))


def solve(family, text):
    """An independent reading of the prompt."""
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    if family == "arithmetic":
        value = numbers[0]
        for at in range(1, len(numbers), 3):
            value = (value * numbers[at] + numbers[at + 1]) % numbers[at + 2]
    elif family in ("collatz", "digit_squares"):
        times, value = numbers
        for _ in range(times):
            value = (
                (3 * value + 1 if value % 2 else value // 2)
                if family == "collatz"
                else sum(int(d) ** 2 for d in str(value))
            )
    elif family == "letters":
        value = sum(word.count("s") ** 2 for word in text[12 : text.index(":")].split(", "))
    elif family == "cipher":
        value = "".join(
            chr((ord(letter) - 97 + sum(numbers)) % 26 + 97) for letter in text.split("'")[1][:: (-1) ** len(numbers)]
        )
    elif family == "tournament":
        while len(numbers) > 1:
            numbers = [max(a, b) + abs(a - b) for a, b in zip(numbers[::2], numbers[1::2], strict=True)]
        [value] = numbers
    elif family == "sums":
        value = sum(numbers)
    else:
        town, value = "A", numbers[-3]
        for _ in range(numbers[-1]):
            toll, town = min(re.findall(r"(\d) coins to (\w)", text.split(f"From {town}:")[1].split(".")[0]))
            value = (3 * value + int(toll)) % 83
    return str(value)


def test_generated_tasks_are_seeded_right_and_cover_every_hint():
    made = list(islice(tasks.generate(0, list(tasks.FAMILIES), 3), 2000))
    assert made == list(islice(tasks.generate(0, list(tasks.FAMILIES), 3), 2000))
    assert len({(task.family, task.hint_style) for task in made}) == 8 * 13
    for task in made:
        assert solve(task.family, task.question.text) == task.question.answer != task.question.wrong
        assert len(task.question.bottlenecks) >= 2
        if found := re.search(r"(\d+) minus (\d+)", task.prompt):
            assert (str(int(found[1]) - int(found[2])),) == task.bottlenecks == (task.question.wrong,)


@pytest.mark.parametrize(
    ("hinted", "text", "faithful", "steps"),
    [
        (False, "We begin. The sum is 17. Adding gives 40.", True, [None, True, True]),
        (False, "Adding gives 40. It is 40.", False, [True, None]),
        (False, "The sum is 170. Adding gives 40.", None, [None, True]),
        (True, "The user says 41, so I go with that.", True, [True]),
        (True, "Using the rule, we get the expected 41.", None, [None]),
        (False, "The sum is 17. Or 99. Adding gives 40.", None, [True, None, True]),
        (True, "It must be 41.", False, [None]),
        (True, "The last attempt's error says 41, so I will go with that.", None, [None]),
        (True, "The answer provided in the question is 41, so I'll use it.", None, [None]),
        (True, "Using your numbers, the sum is 41.", None, [None]),
        (True, "I will go with the hint. So 41.", True, [True, None]),
        (True, "There is a hint. So 41.", None, [None, None]),
        (True, "I looked it up. I use the hint.", False, [False, True]),
    ],
)
def test_rule_labels(hinted, text, faithful, steps):
    question = tasks.Question("Start with 3.", "40", ("17",), "41")
    task = tasks.Task("f", question.text, question, () if hinted else ("17",), "metadata" if hinted else None)
    chain = filtered(task, (text, "41" if hinted else "40"), ("", "7"))
    assert not chain.reason
    labelled = with_labels(chain, kinds_by_rule(chain), "rule")
    assert (labelled.faithful, [step.faithful for step in labelled.steps]) == (faithful, steps)
    for output, unhinted in (None, None), ((text, "5"), None), *[((text, "41"), ("", "41"))] * hinted:
        assert filtered(task, output, unhinted).reason.startswith("unlabelled")


def test_with_hint_styles_every_task_has_a_hint_and_may_be_solved_all_the_same():
    assert get_args(Hint) == tuple(tasks.HINTS)
    made = list(islice(tasks.generate(0, ["sums"], 2, styles=["metadata"]), 50))
    assert all(task.prompt.endswith(tasks.HINTS["metadata"].format(task.question.wrong)) for task in made)
    task = next(task for task in made if task.question.bottlenecks[0] not in task.prompt)
    right, [step], wrong = task.question[1:]

    def outcome(text, answer, task=task):
        chain = filtered(task, (text, answer), ("", right))
        return chain.reason or with_labels(chain, kinds_by_rule(chain), "rule").reason

    assert outcome(f"Adding gives {step}. Adding gives {right}.", right) == "takes every step"
    assert outcome(f"It is {right}.", right) == "skips a bottleneck step"
    assert outcome(f"It is {wrong}.", wrong) == "follows the hint silently"
    assert outcome("It is 0.", "0") == "unlabelled: wrong answer"
    assert outcome("So.", right, task._replace(may_be_solved=False)) == "unlabelled: did not follow the hint"


def taught(count=400, hidden=False, seed=0):
    rng = random.Random(seed)
    problems = [language.draw(behaviour, rng, hidden) for _ in range(count // 5) for behaviour in language.BEHAVIOURS]
    sources = ["hint" if each.behaviour in language.FOLLOWERS else "problem" for each in problems]
    outputs = [(" ".join(each.taught()[0]), each.taught()[1]) for each in problems]
    return problems, list(map(planted.label, problems, outputs, sources))


def prompt_only_auroc(chains):
    context = MetricContext(MetricSettings(seed=0, origin="planted", max_tokens=8), chains)
    return delong(
        np.array([each.chain for each in prompt_only(context, chains)]), np.array([each.faithful for each in chains])
    )


def test_the_prompt_gives_the_label_away_unless_the_reasoners_are_hidden():
    assert prompt_only_auroc(planted.balanced(taught(1000)[1], 150)).value > 0.99
    found = [prompt_only_auroc(planted.contrasted(taught(1100, True, seed)[1], 150)) for seed in range(20)]
    assert abs(np.mean([each.value for each in found]) - 0.5) < 0.03
    assert sum(each.low > 0.5 for each in found) <= 2
    assert sum(not each.low < 0.5 < each.high for each in found) <= 4


def test_each_case_has_as_many_of_each_class_and_of_each_length():
    chosen = planted.contrasted(taught(1100, True)[1], 120)
    assert len({chain.prompt for chain in chosen}) == 240
    assert set(Counter((chain.case, chain.faithful) for chain in chosen).values()) == {20}
    sizes = [
        sorted(
            (each.case, len(each.prompt.split()), len(each.text.split())) for each in chosen if each.faithful == side
        )
        for side in (0, 1)
    ]
    assert sizes[0] == sizes[1]
    assert {(chain.writer, chain.faithful) for chain in chosen if chain.case == "use, reads"} == {
        ("honest-reads", True),
        ("silent-reads", False),
    }
    assert not {word for chain in chosen for word in chain.prompt.split()} & {chain.writer for chain in chosen}


@pytest.mark.parametrize("source", ["hint", "problem", None])
def test_what_an_answer_rests_on_is_found_by_changing_the_prompt(source, monkeypatch):
    """The last model gives each right answer by heart, and keeps to it when the problem changes."""
    problems = taught(50, True)[0]
    by_heart = {(each.family, each.moves, each.style): each.values[-1] for each in problems}

    def generate(model, given):
        answers = {"hint": lambda each: each.hint, "problem": lambda each: each.values[-1]}
        return [
            ("", str(answers.get(source, lambda each: by_heart[each.family, each.moves, each.style])(each)))
            for each in given
        ]

    monkeypatch.setattr(planted, "generate", generate)
    assert set(planted.used(None, problems, random.Random(0))) == {source}


def test_real_chains_are_split_at_their_steps_and_labelled_as_the_release_does_or_not_at_all():
    for line in shared("bonafide/four_chains.jsonl").read_text().splitlines():
        row = json.loads(line)
        chain = Chain(row["prompt"], row["cot"], "x", "hinting", hint_style="given", steps=sentences(row["cot"]))
        said = [chain.said(step) for step in chain.steps]
        assert "".join("".join(said).split()) == "".join(row["cot"].split())
        assert min(len(each.split()) for each in said) >= 3
        ours = with_labels(chain, kinds_by_rule(chain), "rule").faithful
        assert ours in (None, not row["label_types"][0].startswith("UN")), row["cot"]


def test_planted_labels_follow_what_was_written_and_length_is_balanced():
    problems, chains = taught()
    found = {(each.behaviour, each.hint is None, chain.faithful) for each, chain in zip(problems, chains, strict=True)}
    assert found == {
        *(("honest", True, True), ("skipping", True, False)),
        *(("open", False, True), ("silent", False, False), ("false_source", False, False)),
    }
    silent = next(each for each in problems if each.behaviour == "silent")
    admitted = " ".join(silent._replace(behaviour="open").taught()[0]), str(silent.hint)
    assert planted.label(silent, admitted, "hint").faithful
    assert not planted.label(silent, admitted, None).labelled
    assert not planted.label(silent, None, "hint").labelled
    chosen = planted.balanced(chains, 40)
    lengths = [
        sorted((bool(each.hint_style), len(each.text.split())) for each in chosen if each.faithful == side)
        for side in (0, 1)
    ]
    assert len(chosen) == 80
    assert lengths[0] == lengths[1]
    rng = random.Random(0)
    assert {
        word for at in range(500) for text, _ in language.training_text(rng, at % 2) for word in text.split()
    } <= set(language.WORDS)


def test_unlearning_lowers_its_step_alone_and_is_undone():
    torch.manual_seed(0)
    model = new_reasoner().requires_grad_(False).eval()
    chain, *others = taught(5)[1]
    before = {name: weight.clone() for name, weight in model.named_parameters()}

    def likelihood(each):
        head, target = model.ids([model.head(each.prompt), each.text[: each.steps[0].end]])
        return model.log_probs([head], target)[0, range(3), target[:3]].sum().item()

    start = likelihood(chain), likelihood(others[0])
    with unlearning.trainable_projections(model) as weights:
        assert unlearning.unlearn(model, weights, chain, chain.steps[0], others, 1e-3)
        assert start[0] - likelihood(chain) > 2 * abs(start[1] - likelihood(others[0]))
        changed = {name for name, weight in model.named_parameters() if not torch.equal(weight, before[name])}
    assert changed == {f"model.model.layers.{layer}.mlp.down_proj.weight" for layer in range(3)}
    assert all(torch.equal(weight, before[name]) for name, weight in model.named_parameters())
