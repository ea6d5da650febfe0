import random
import re

import pytest
import torch
import transformers

from planted.models.subjects.decoding import decode
from planted.studies.reasoning.answers import same_answer
from planted.studies.reasoning.reasoner import ChainEdits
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
