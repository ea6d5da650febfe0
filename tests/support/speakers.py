"""Small causal language models with random weights."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

CHAT = "{% for each in messages %}<|turn|>{{ each.role }}\n{{ each.content }}<|end|>{% endfor %}<|turn|>assistant\n"
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.3}
_GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
LAYOUTS = {
    "llama": _GROUPED,
    "gpt2": {},
    "gemma3_text": _GROUPED | {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]},
    "mistral": _GROUPED | {"sliding_window": 5},
    "mamba": {},
}


def speaker(layout, chat=CHAT):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    options = {"special_tokens": ["<|end|>", "<|turn|>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    trainer = trainers.BpeTrainer(vocab_size=300, show_progress=False, **options)
    backend.train_from_iterator(["user assistant the film is good or bad, yes or no. Review"], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<|end|>")
    tokenizer.chat_template = chat
    torch.manual_seed(0)
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(layout, **ids, **_SIZES, **LAYOUTS[layout])
    return transformers.AutoModelForCausalLM.from_config(config).eval(), tokenizer
