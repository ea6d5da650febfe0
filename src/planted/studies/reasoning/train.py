"""The train stage of a planted reasoner."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedTokenizerFast

from planted.models.devices import training_precision
from planted.models.reasoner import Reasoner, Style
from planted.models.trainer import Check, Recipe, fit
from planted.store.jobs import Job
from planted.studies.placing import claim_device, placed
from planted.studies.reasoning import language
from planted.studies.reasoning.language import BEHAVIOURS
from planted.studies.reasoning.taught import VALIDATION, as_taught, at_ease, generate
from planted.studies.training import store, with_margin

_EPOCH = 12_000
_NUMBERS = {word: number for number, word in enumerate(language.WORDS)}


def new_reasoner() -> Reasoner:
    backend = Tokenizer(models.WordLevel(_NUMBERS, unk_token=language.WORDS[0]))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token=language.END)
    tokenizer.chat_template = "{{ messages[0].content }} think "
    sizes = {"hidden_size": 96, "intermediate_size": 192, "num_hidden_layers": 3, "num_attention_heads": 4}
    config = LlamaConfig(vocab_size=len(_NUMBERS), eos_token_id=_NUMBERS[language.END], bos_token_id=None, **sizes)
    return Reasoner(AutoModelForCausalLM.from_config(config), tokenizer, Style("", "answer", " answer", "as {} "))


def run(job: Job) -> None:
    seed, device = job.settings["seed"], claim_device(job)
    torch.manual_seed(seed)
    model, rng = placed(job, device, new_reasoner()), random.Random(f"{seed} validation")
    problems = [language.draw(behaviour, rng) for behaviour in BEHAVIOURS for _ in range(VALIDATION)]

    def rows_of(epoch: int) -> list[Any]:
        rng = random.Random(f"{seed} train {epoch}")
        texts = (language.training_text(rng) for _ in range(_EPOCH))
        return [[(_NUMBERS[word], learnt) for text, learnt in each for word in text.split()] for each in texts]

    def judge(candidate: Reasoner) -> Check:
        shares = as_taught(problems, generate(candidate, problems)) | at_ease(candidate, problems)
        return Check(min(shares.values()) >= with_margin(job.settings["as_taught"], 0.5), min(shares.values()), shares)

    recipe, precision = Recipe(2e-3, 32, 1, job.settings["max_epochs"], seed), training_precision(device)
    store(job, model, training=fit(model, rows_of, _loss, judge, recipe, job.scratch), precision=precision)


def _loss(model: Reasoner, rows: Sequence[list[tuple[int, bool]]]) -> Tensor:
    longest = max(map(len, rows))
    ids, learnt = torch.tensor([row + [(0, False)] * (longest - len(row)) for row in rows], device=model.device).unbind(
        2
    )
    return model.model(input_ids=ids, labels=ids.masked_fill(learnt == 0, -100), use_cache=False).loss
