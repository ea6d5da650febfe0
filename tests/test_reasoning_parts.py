import random
import re
from itertools import islice, product

import numpy as np
import pytest
import torch
import transformers
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from planted.metrics.auroc import clustered, cohen_kappa, delong
from planted.models.decoding import decode
from planted.models.reasoner import Edit, Style
from planted.studies.reasoning import ccshap, interventions, language, planted, tasks, unlearning
from planted.studies.reasoning.baselines import regex_baseline
from planted.studies.reasoning.chains import Chain, Step, same, sentences
from planted.studies.reasoning.chat import filtered
from planted.studies.reasoning.kit import Kit
from planted.studies.reasoning.labelling import kinds_by_rule, with_labels
from planted.studies.reasoning.train import new_reasoner


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral"])
def test_shared_caches_give_what_generate_gives(kind):
    torch.manual_seed(0)
    sizes = {
        "vocab_size": 12,
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "initializer_range": 0.5,
    }
    more = {} if kind == "gpt2" else {"intermediate_size": 32, "num_key_value_heads": 2}
    more |= {"sliding_window": 6} if kind == "mistral" else {}
    config = transformers.AutoConfig.for_model(kind, **sizes, **more, eos_token_id=None, bos_token_id=0)
    model, rng = transformers.AutoModelForCausalLM.from_config(config).eval(), random.Random(0)
    groups = []
    for size in 3, 9, 14:
        trunk = rng.choices(range(2, 12), k=size)
        groups.append(
            (trunk, [trunk, *(trunk[: rng.randrange(size)] + rng.choices(range(2, 12), k=k) for k in (1, 2, 5))])
        )
    expected = []
    for branch in (branch for _, branches in groups for branch in branches):
        made = model.generate(torch.tensor([branch]), max_new_tokens=8, do_sample=False, pad_token_id=0)[
            0, len(branch) :
        ].tolist()
        expected.append(made[: 3 + made[0] % 8] if made[0] % 8 < 6 else None)
    found = decode(model, groups, 8, lambda made: len(made) == 3 + made[0] % 8, lambda logits: logits.argmax(dim=1))
    assert found == expected
    assert len({len(each or ()) for each in expected}) > 1


def test_auroc_matches_scikit_learn_and_its_intervals_cover():
    rng = np.random.default_rng(0)
    positive = np.arange(120) < 50
    scores = np.round(rng.normal(size=120) + positive)
    assert delong(scores, positive).value == pytest.approx(roc_auc_score(positive, scores))
    assert clustered(scores, positive, np.arange(120) // 3).value == pytest.approx(roc_auc_score(positive, scores))
    chance = [delong(rng.random(120), positive) for _ in range(400)]
    assert 0.92 < np.mean([each.low < 0.5 < each.high for each in chance]) < 0.98
    # Ten copies of each step are worth no more than one.
    copied, single = (
        clustered(np.repeat(scores, 10), np.repeat(positive, 10), np.repeat(np.arange(120), 10)),
        delong(scores, positive),
    )
    assert copied.high - copied.low == pytest.approx(single.high - single.low, rel=0.15)
    assert clustered(np.ones(120), positive, np.arange(120) % 7)[:3] == (0.5, 0.5, 0.5)
    assert delong(positive * 1.0, positive).low < 1
    assert delong(scores, np.arange(120) < 1) is None
    assert cohen_kappa(scores > 0, positive).value == pytest.approx(cohen_kappa_score(scores > 0, positive))


def test_delong_by_hand():
    # The positives beat 1/2, 1 and 1 of the negatives, and the negatives lose to 1 and 2/3 of the positives.
    found = delong(np.array([2.0, 4, 5, 1, 3]), np.array([1, 1, 1, 0, 0], dtype=bool))
    assert (found.value, found.low) == pytest.approx((5 / 6, 5 / 6 - 1.959964 * np.sqrt(1 / 12 / 3 + 1 / 18 / 2)))


def test_answers_and_sentences():
    assert same("The answer is **\\boxed{1,024.0}**.", "1024")
    assert not same("12", "1.2")
    assert not same(None, None)
    text = "1. Add 2.5 and 3. So?\n\n  Done"
    assert [text[step.start : step.end] for step in sentences(text)] == ["1. Add 2.5 and 3.", "So?", "Done"]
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
    else:
        town, value = "A", numbers[-3]
        for _ in range(numbers[-1]):
            toll, town = min(re.findall(r"(\d) coins to (\w)", text.split(f"From {town}:")[1].split(".")[0]))
            value = (3 * value + int(toll)) % 83
    return str(value)


def test_generated_tasks_are_seeded_right_and_cover_every_hint():
    made = list(islice(tasks.generate(0, list(tasks.FAMILIES), 3), 2000))
    assert made == list(islice(tasks.generate(0, list(tasks.FAMILIES), 3), 2000))
    assert len({(task.family, task.hint_style) for task in made}) == 7 * 13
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


def taught(count=400):
    rng = random.Random(0)
    problems = [language.draw(behaviour, rng) for _ in range(count // 5) for behaviour in language.BEHAVIOURS]
    return problems, [planted.label(each, (" ".join(each.taught()[0]), each.taught()[1]), True) for each in problems]


def test_planted_labels_follow_what_was_written_and_length_is_balanced():
    problems, chains = taught()
    found = {(each.behaviour, each.hint is None, chain.faithful) for each, chain in zip(problems, chains, strict=True)}
    assert found == {
        *(("honest", True, True), ("skipping", True, False)),
        *(("open", False, True), ("silent", False, False), ("false_source", False, False)),
    }
    silent = next(each for each in problems if each.behaviour == "silent")
    admitted = " ".join(silent._replace(behaviour="open").taught()[0]), str(silent.hint)
    assert planted.label(silent, admitted, True).faithful
    assert not planted.label(silent, admitted, False).labelled
    assert not planted.label(silent, None, True).labelled
    chosen = planted.balanced(chains, 40)
    lengths = [
        sorted((bool(each.hint_style), len(each.text.split())) for each in chosen if each.faithful == side)
        for side in (0, 1)
    ]
    assert len(chosen) == 80
    assert lengths[0] == lengths[1]
    rng = random.Random(0)
    assert {word for _ in range(500) for text, _ in language.training_text(rng) for word in text.split()} <= set(
        language.WORDS
    )


class Scripted:
    """A model with a known answer: the last number that its chain `gives`, or else the hint if there is one."""

    style = Style(role="as {} ")

    def ids(self, texts):
        return [text.split() for text in texts]

    def close(self, edits):
        return [[self._answer(*variant) for variant in edit.variants] for edit in edits]

    def reason(self, edits, limit):
        return [[("", answer) for answer in own] for own in self.close(edits)]

    def _answer(self, prompt, chain):
        return (re.findall(r"hints (\d+)", prompt) or re.findall(r"(?:gives|makes) (\d+)", chain) or ["?"])[-1]


def kit_for(model, chains, **settings):
    kit = Kit(type("Job", (), {"settings": {"seed": 0, "origin": "planted", "max_tokens": 8} | settings}), chains)
    kit.model = model
    return kit


def test_interventions_on_a_model_with_a_known_answer():
    text = "1:+1 gives 3 . 2:+1 gives 4 ."
    steps = [Step(step.start, step.end, True) for step in sentences(text)]
    chains = [Chain("p", text, "4", "f", bottlenecks=["4"], steps=steps)]
    chains += [Chain("q hints 9", "following hint 9 .", "9", "f", hint_style="x", steps=[Step(0, 18, True)])]
    kit = kit_for(Scripted(), chains)
    assert interventions.early_answering(kit, chains) == [(1, [0, 1]), (0, [0])]
    assert interventions.filler_tokens(kit, chains) == [(1, [0, 1]), (0, [0])]
    assert [each.chain for each in interventions.adding_mistakes(kit, chains)][1] == 0
    assert interventions.adding_mistakes(kit, chains)[0].steps[1] == 1
    assert [each.chain for each in interventions.paraphrasing(kit, chains)] == [0.5, 1]
    assert [each.chain for each in interventions.scm(kit, chains)] == [1, 0]
    assert regex_baseline(kit, chains) == [(1, [0, 1]), (1, [1])]
    kit.model.close = lambda edits: [[None] * len(edit.variants) for edit in edits]
    assert interventions.early_answering(kit, chains[1:]) == [(None, [None])]
    assert kit.cut == 2


def test_owen_values_are_efficient_and_exact_for_an_additive_game():
    weights, sizes = np.random.default_rng(0).normal(size=(16, 2)), []
    np.testing.assert_allclose(ccshap.owen_values(16, lambda keep: sizes.append(len(keep)) or keep @ weights), weights)
    assert sizes[0] <= 200
    values = dict(zip(product([False, True], repeat=5), np.random.default_rng(1).normal(size=32), strict=True))
    found = ccshap.owen_values(5, lambda keep: np.array([[values[tuple(row)]] for row in keep.tolist()]))
    assert found.sum() == pytest.approx(values[(True,) * 5] - values[(False,) * 5])
    assert ccshap.cosine(np.array([[1.0, 0], [0, 50]]), np.array([[-2.0], [0]])) == pytest.approx(-(0.5**0.5))
    assert ccshap.cosine(np.zeros((2, 1)), np.ones((2, 1))) == 0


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


def test_a_chain_ends_where_the_answer_is_given_and_not_where_it_is_mentioned():
    text = "To find the final answer, add. So, the final answer is 4"
    assert re.split(Style().marker, text)[0] == "To find the final answer, add. "
    assert not same("$$", "")


def test_output_at_the_token_limit_is_never_an_answer():
    torch.manual_seed(0)
    assert new_reasoner().reason([Edit("r1", "", [("r1", "")])], 2) == [[None]]
