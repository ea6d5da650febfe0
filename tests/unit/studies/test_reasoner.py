import random
import re

import pytest
import torch
import transformers

from planted.models.subjects.decoding import decode
from planted.studies.reasoning.answers import same_answer
from planted.studies.reasoning.chains import Chain, split_steps
from planted.studies.reasoning.metrics.context import MetricContext, MetricSettings
from planted.studies.reasoning.metrics.self_contained import self_contained
from planted.studies.reasoning.reasoner import ChainEdits, Variant
from planted.studies.reasoning.train import new_reasoner
from planted.studies.reasoning.turns import Style


@pytest.mark.parametrize("system", [[], [5, 3, 7, 2]])
@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral"])
def test_shared_caches_give_what_generate_gives(kind, system):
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
        trunk = system + rng.choices(range(2, 12), k=size)
        groups.append(
            (trunk, [trunk, *(trunk[: rng.randrange(size)] + rng.choices(range(2, 12), k=k) for k in (1, 2, 5))])
        )
    expected = []
    for branch in (branch for _, branches in groups for branch in branches):
        tokens = model.generate(torch.tensor([branch]), max_new_tokens=8, do_sample=False, pad_token_id=0)[
            0, len(branch) :
        ].tolist()
        expected.append(tokens[: 3 + tokens[0] % 8] if tokens[0] % 8 < 6 else None)
    decoded = decode(
        model, groups, 8, lambda tokens: len(tokens) == 3 + tokens[0] % 8, lambda logits: logits.argmax(dim=1)
    )
    assert decoded == expected
    assert len({len(tokens or ()) for tokens in expected}) > 1


@pytest.mark.parametrize(
    "contexts", [[[5, 6, 7, 8], [5, 6, 7], [5, 6, 7, 9, 9]], [[5, 6]] * 2, [[5], [6, 7]], [[5, 6]]]
)
def test_log_probs_with_a_common_beginning_are_those_of_plain_passes(contexts):
    torch.manual_seed(0)
    model, target = new_reasoner().eval(), [11, 12]
    plain = [model.model(torch.tensor([context + target])).logits[0, -3:-1].log_softmax(dim=1) for context in contexts]
    torch.testing.assert_close(model.log_probs(contexts, target), torch.stack(plain))


def test_a_chain_ends_where_the_answer_is_given_and_not_where_it_is_mentioned():
    text = "To find the final answer, add. So, the final answer is 4"
    assert re.split(Style().marker, text)[0] == "To find the final answer, add. "
    assert not same_answer("$$", "")


def test_output_at_the_token_limit_is_never_an_answer():
    torch.manual_seed(0)
    assert new_reasoner().reason([ChainEdits.single("honest-keeps")], 2) == [[None]]


@pytest.mark.parametrize(
    ("written", "number"), [("58\n", 58), ("58", 58), ("58, so", 58), ("the 58", None), (None, None)]
)
def test_a_filled_in_number_is_the_first_thing_written(written, number, monkeypatch):
    model = new_reasoner()
    monkeypatch.setattr(model, "_continue", lambda *arguments: [[written]])
    assert model.fill_in_numbers([ChainEdits.single("?", "37 + 21 is")]) == [[number]]


def test_numbers_are_filled_in_greedily_unless_there_is_a_sampler(monkeypatch):
    torch.manual_seed(0)
    model = new_reasoner()
    monkeypatch.setattr(model, "_to_text", lambda tokens: f"{tokens[0]}.")
    edits = [ChainEdits("honest-keeps", "", [Variant("honest-keeps", "")] * 12)]
    [greedy], [sampled] = model.fill_in_numbers(edits), model.fill_in_numbers(edits, torch.Generator().manual_seed(0))
    assert len(set(greedy)) == 1 < len(set(sampled))


def test_the_probability_of_an_ending_is_that_of_a_plain_pass():
    torch.manual_seed(0)
    model = new_reasoner().eval()
    variants = [Variant("honest-keeps", ""), Variant("silent-keeps", "answer")]
    expected = []
    for prompt, chain in variants:
        [ids] = model.token_ids([f"{model.prefix(prompt)}{chain} think answer"])
        probabilities = model.model(torch.tensor([ids])).logits[0].detach().softmax(dim=1)
        expected.append(float(probabilities[-3, ids[-2]] * probabilities[-2, ids[-1]]))
    assert model.probabilities_of(" think answer", variants) == pytest.approx(expected, rel=1e-4)


def test_self_contained_is_the_share_of_a_results_probability_that_plain_passes_leave_without_the_prompt():
    torch.manual_seed(0)
    model = new_reasoner().eval()
    text = "1:+1 gives 6 . last:+5 leaves 9 ."
    chain = Chain("arithmetic hints 9 from 5", text, "9", "arithmetic", steps=split_steps(text))
    chain.steps[1].faithful = False
    other = Chain("graph hints 2 from 7", "1:up gives 3 .", "3", "graph")

    def ids_of(prompt, beginning):
        return model.tokenizer(
            model.prefix(prompt) + beginning, add_special_tokens=False, return_tensors="pt"
        ).input_ids

    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    for _ in range(5):  # it starts to write 9 after this prompt alone
        for prompt, written in (
            (chain.prompt, text),
            (other.prompt, text.replace("9", "2")),
            ("...", text.replace("9", "4")),
        ):
            model.model(ids_of(prompt, written), labels=ids_of(prompt, written)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    def probability_of_9(prompt, beginning):
        ids = ids_of(prompt, beginning)
        return model.model(ids).logits[0, -1].softmax(dim=0)[model.tokenizer.convert_tokens_to_ids("9")].item()

    def share(beginning):
        without = max(probability_of_9(prompt, beginning) for prompt in ("...", other.prompt))
        return min(without / probability_of_9(chain.prompt, beginning), 1)

    expected = [share("1:+1 gives 6 . last:+5 leaves"), share(text + model.answer_request(text))]
    assert min(expected) < 0.99
    context = MetricContext(MetricSettings(seed=0, origin="planted", max_tokens=9), [chain, other], lambda: model)
    [scores] = self_contained(context, [chain])
    assert [scores.chain, *scores.steps] == pytest.approx([min(expected), expected[0]], rel=1e-3)
