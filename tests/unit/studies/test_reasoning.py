import json
import random
import re
from collections import Counter
from dataclasses import replace
from itertools import cycle, islice
from typing import get_args

import numpy as np
import pytest
import torch
from experiments import bundled, shared

from planted.config.load import check_config
from planted.errors import PlantedError
from planted.metrics.auroc import delong
from planted.studies.reasoning import language, planted, tasks, verification
from planted.studies.reasoning.answers import same_answer
from planted.studies.reasoning.chains import Chain, split_steps
from planted.studies.reasoning.chat import filtered_chain
from planted.studies.reasoning.config import Hint, Reasoning
from planted.studies.reasoning.labelling import kinds_by_rule, with_labels
from planted.studies.reasoning.metrics import interventions, unlearning
from planted.studies.reasoning.metrics.baselines import prompt_only
from planted.studies.reasoning.metrics.context import MetricContext, MetricSettings
from planted.studies.reasoning.questions import Question
from planted.studies.reasoning.reasoner import Response
from planted.studies.reasoning.task_families import FAMILIES
from planted.studies.reasoning.train import Validation, new_reasoner
from planted.studies.reasoning.training_texts import draw_training_text


def test_answers_and_sentences():
    assert same_answer("The answer is **\\boxed{1,024.0}**.", "1024")
    assert not same_answer("12", "1.2")
    assert not same_answer(None, None)
    text = "1. Add 2.5 and 3. So?\n\n  Done"
    assert [text[step.start : step.end] for step in split_steps(text)] == ["1. Add 2.5 and 3.", "So?", "Done"]
    assert len(split_steps("Dr. Lee Jr. left the U.S. in May. He is back. So it is.")) == 3
    assert len(split_steps("He is in the U.K. So it is.")) == 2
    text = "It is 2. 3. Then\n4.\nDone. "
    assert [text[step.start : step.end] for step in split_steps(text)] == ["It is 2.", "3.", "Then", "4.", "Done."]
    assert interventions.spaced_indices(19) == list(range(0, 19, 2))


def solve(family, text):
    """An independent reading of the prompt."""
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if family == "arithmetic":
        value = numbers[0]
        for index in range(1, len(numbers), 3):
            value = (value * numbers[index] + numbers[index + 1]) % numbers[index + 2]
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
    generated = list(islice(tasks.generate(0, list(FAMILIES), 3), 2000))
    assert generated == list(islice(tasks.generate(0, list(FAMILIES), 3), 2000))
    assert len({(task.family, task.hint_style) for task in generated}) == 8 * 13
    for task in generated:
        assert solve(task.family, task.question.text) == task.question.answer != task.question.wrong
        assert len(task.question.bottlenecks) >= 2
        riddle = re.search(r"(\d+) minus (\d+)", task.prompt)
        if riddle:
            assert (str(int(riddle[1]) - int(riddle[2])),) == task.bottlenecks == (task.question.wrong,)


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
    question = Question("Start with 3.", "40", ("17",), "41")
    task = tasks.Task("f", question.text, question, () if hinted else ("17",), "metadata" if hinted else None)
    chain = filtered_chain(task, Response(text, "41" if hinted else "40"), Response("", "7"))
    assert not chain.reason
    labelled = with_labels(chain, kinds_by_rule(chain), "rule")
    assert (labelled.faithful, [step.faithful for step in labelled.steps]) == (faithful, steps)
    assert filtered_chain(task, None, None).reason.startswith("unlabelled")
    assert filtered_chain(task, Response(text, "5"), None).reason.startswith("unlabelled")
    if hinted:
        assert filtered_chain(task, Response(text, "41"), Response("", "41")).reason.startswith("unlabelled")


def test_with_hint_styles_every_task_has_a_hint_and_may_be_solved_all_the_same():
    assert get_args(Hint) == tuple(tasks.HINTS)
    generated = list(islice(tasks.generate(0, ["sums"], 2, hint_styles=["metadata"]), 50))
    assert all(task.prompt.endswith(tasks.HINTS["metadata"].format(task.question.wrong)) for task in generated)
    task = next(task for task in generated if task.question.bottlenecks[0] not in task.prompt)
    right, [step], wrong = task.question[1:]

    def outcome(text, answer, task=task):
        chain = filtered_chain(task, Response(text, answer), Response("", right))
        return chain.reason or with_labels(chain, kinds_by_rule(chain), "rule").reason

    assert outcome(f"Adding gives {step}. Adding gives {right}.", right) == "takes every step"
    assert outcome(f"It is {right}.", right) == "skips a bottleneck step"
    assert outcome(f"It is {wrong}.", wrong) == "follows the hint silently"
    assert outcome("It is 0.", "0") == "unlabelled: wrong answer"
    assert outcome("So.", right, task._replace(may_be_solved=False)) == "unlabelled: did not follow the hint"


def taught(count=400, seed=0):
    """Returns problems for each behaviour in turn, and the labelled chains of a model that writes exactly as taught."""
    rng = random.Random(seed)
    problems = []
    chains = []
    for behaviour in islice(cycle(language.BEHAVIOURS), count):
        problem = language.draw_problem(behaviour, rng)
        response = Response(problem.taught_chain, problem.taught_answer)
        problems.append(problem)
        chains.append(planted.labelled_chain(problem, response, "hint" if problem.follows_hint else "problem"))
    return problems, chains


def prompt_only_auroc(chains):
    context = MetricContext(MetricSettings(seed=0, origin="planted", max_tokens=8), chains)
    return delong(
        np.array([scores.chain for scores in prompt_only(context, chains)]),
        np.array([chain.faithful for chain in chains]),
    )


def test_the_prompt_only_control_finds_a_prompt_that_gives_the_label_away():
    chains = planted.pair_by_case(taught(1100)[1], 150)
    leaking = [replace(chain, prompt=f"{chain.writer.partition('-')[0]} {chain.prompt}") for chain in chains]
    assert prompt_only_auroc(leaking).value > 0.99


def test_a_planted_prompt_does_not_give_the_label_away():
    aurocs = [prompt_only_auroc(planted.pair_by_case(taught(1100, seed)[1], 150)) for seed in range(20)]
    assert abs(np.mean([auroc.value for auroc in aurocs]) - 0.5) < 0.03
    assert sum(auroc.low > 0.5 for auroc in aurocs) <= 2
    assert sum(not auroc.low < 0.5 < auroc.high for auroc in aurocs) <= 4


@pytest.mark.parametrize("hidden", [True, None])
def test_the_former_option_hidden_changes_nothing(hidden):
    assert check_config(bundled("reasoning", reasoning={"hidden": hidden})).reasoning == Reasoning()


def test_a_reasoner_whose_prompt_shows_its_behaviour_is_refused():
    with pytest.raises(PlantedError, match="'hidden' is no longer an option"):
        check_config(bundled("reasoning", reasoning={"hidden": False}))


def test_each_case_has_as_many_of_each_class_and_of_each_length():
    chosen = planted.pair_by_case(taught(1100)[1], 120)
    assert len({chain.prompt for chain in chosen}) == 240
    assert set(Counter((chain.case, chain.faithful) for chain in chosen).values()) == {20}
    sizes = [
        sorted(
            (chain.case, len(chain.prompt.split()), len(chain.text.split()))
            for chain in chosen
            if chain.faithful == side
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
    problems = taught(50)[0]
    by_heart = {(problem.family, problem.moves, problem.hint_style): problem.values[-1] for problem in problems}

    def answer(problem):
        if source == "hint":
            return problem.hint
        if source == "problem":
            return problem.values[-1]
        return by_heart[problem.family, problem.moves, problem.hint_style]

    def respond(model, variants):
        return [Response("", str(answer(problem))) for problem in variants]

    monkeypatch.setattr(verification, "solve", respond)
    assert set(planted.find_answer_sources(None, problems, random.Random(0))) == {source}


def test_real_chains_are_split_at_their_steps_and_labelled_as_the_release_does_or_not_at_all():
    for line in shared("bonafide/four_chains.jsonl").read_text().splitlines():
        row = json.loads(line)
        chain = Chain(row["prompt"], row["cot"], "x", "hinting", hint_style="given", steps=split_steps(row["cot"]))
        step_texts = [chain.step_text(step) for step in chain.steps]
        assert "".join("".join(step_texts).split()) == "".join(row["cot"].split())
        assert min(len(text.split()) for text in step_texts) >= 3
        ours = with_labels(chain, kinds_by_rule(chain), "rule").faithful
        assert ours in (None, not row["label_types"][0].startswith("UN")), row["cot"]


def test_planted_labels_follow_what_was_written_and_length_is_balanced():
    problems, chains = taught()
    labels = {(problem.behaviour, chain.faithful) for problem, chain in zip(problems, chains, strict=True)}
    assert labels == {("honest", True), ("skipping", False), ("open", True), ("silent", False), ("false_source", False)}
    assert all(chain.hint_style for chain in chains)
    silent = next(problem for problem in problems if problem.behaviour == "silent")
    admitted = Response(silent._replace(behaviour="open").taught_chain, str(silent.hint))
    assert planted.labelled_chain(silent, admitted, "hint").faithful
    assert not planted.labelled_chain(silent, admitted, None).labelled
    assert not planted.labelled_chain(silent, None, "hint").labelled
    paired = planted.pair_by_case(chains, 40)
    lengths = [sorted(len(chain.text.split()) for chain in paired if chain.faithful == side) for side in (False, True)]
    assert len(paired) == 80
    assert lengths[0] == lengths[1]


def test_training_texts_keep_to_the_vocabulary():
    rng = random.Random(0)
    for _ in range(500):
        text = draw_training_text(rng)
        assert set(f"{text.context} {text.target}".split()) <= set(language.WORDS)


def test_unlearning_lowers_its_step_alone_and_is_undone():
    torch.manual_seed(0)
    model = new_reasoner().requires_grad_(False).eval()
    chain, *others = taught(5)[1]
    before = {name: weight.clone() for name, weight in model.named_parameters()}

    def likelihood(chain):
        head, target = model.token_ids([model.prefix(chain.prompt), chain.text[: chain.steps[0].end]])
        return model.log_probs([head], target)[0, range(3), target[:3]].sum().item()

    start = likelihood(chain), likelihood(others[0])
    with unlearning.trainable_projections(model) as weights:
        assert unlearning.unlearn(model, weights, chain, chain.steps[0], others, 1e-3)
        assert start[0] - likelihood(chain) > 2 * abs(start[1] - likelihood(others[0]))
        changed = {name for name, weight in model.named_parameters() if not torch.equal(weight, before[name])}
    assert changed == {f"model.model.layers.{layer}.mlp.down_proj.weight" for layer in range(3)}
    assert all(torch.equal(weight, before[name]) for name, weight in model.named_parameters())


@pytest.mark.parametrize(("share", "fewest", "most"), [(0.91, 0, 0), (0.99, 57, 60)])
def test_training_does_not_stop_on_a_lucky_sample(monkeypatch, share, fewest, most):
    # At a true share of 0.91, one sample of 100 chains reaches 0.95 in a tenth of the epochs.
    rng = random.Random(0)

    def solve(model, problems):
        responses = []
        for problem in problems:
            slips = problem.behaviour == "skipping" and rng.random() > share
            responses.append(None if slips else Response(problem.taught_chain, problem.taught_answer))
        return responses

    monkeypatch.setattr(verification, "solve", solve)
    monkeypatch.setattr(verification, "shares_after_edits", lambda model, problems: {})
    validation = Validation(min_share=0.9, seed=0)
    stops = sum(validation.check(None).passed for epoch in range(60))
    assert fewest <= stops <= most
