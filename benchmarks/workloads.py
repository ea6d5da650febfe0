"""What the benchmark runs: models, texts and methods, and how much arithmetic they come to."""

import csv
import random
import time
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import distribution
from itertools import product
from typing import Any

import torch
import transformers

from planted.config.methods import parse_method
from planted.data.sources import MOVIE_REVIEWS
from planted.models.precision import has_bf16, onednn_product

MODELS = {
    "BERT-tiny": "google/bert_uncased_L-2_H-128_A-2",
    "MiniLM-L6": "sentence-transformers/all-MiniLM-L6-v2",
    "BERT-base": "google-bert/bert-base-uncased",
}
REVIEW_TOKENS = 256
_OUTPUTS = ("logit", "prob")
GRID = (
    *(f"{family}-{output}" for family, output in product(("grad-l1", "grad-l2", "grad-mean", "gxi"), _OUTPUTS)),
    *("ig-{}-{}-{}".format(*parts) for parts in product(("zero", "unk", "mask", "pad"), (100, 1000), _OUTPUTS)),
    *("lime-{}-{}".format(*parts) for parts in product(("unk", "mask", "erase"), (100, 1000, 3000))),
)


@dataclass(frozen=True)
class Case:
    model: str
    kind: str  # sentences or reviews
    texts: tuple[str, ...]
    methods: tuple[str, ...]
    device: str

    def __str__(self) -> str:
        method = self.methods[0] if len(self.methods) == 1 else "whole grid"
        return f"{self.model} | {len(self.texts)} {self.kind[: -1 if len(self.texts) == 1 else None]} | {method}"

    def flops(self) -> float:
        """Of the matrix products, were each method run alone on the stock model, with frozen weights."""
        config, tokenizer = _described(self.model)
        width, layers = config.hidden_size, config.num_hidden_layers
        sizes = [len(tokenizer(text, truncation=True)["input_ids"]) for text in self.texts]
        one_pass = sum(layers * size * width * (8 * width + 4 * config.intermediate_size + 4 * size) for size in sizes)
        options = [parse_method(name).options for name in self.methods]
        return one_pass * sum(int(each.get("samples", 0)) or 2 * int(each.get("steps", 1)) for each in options)


def sized_case(model: str, kind: str, method: str, count: int, flops: float, device: str) -> Case:
    """As many texts as come to `flops`. Where even one is far more, it gets fewer steps or samples."""
    one = Case(model, kind, texts(kind)[:1], (method.format(count),), device)
    if one.flops() > 2.5 * flops:
        return replace(one, methods=(method.format(max(round(count * flops / one.flops()), 20)),))
    return replace(one, texts=texts(kind)[: max(round(flops / one.flops()), 1)])


@cache
def texts(kind: str) -> tuple[str, ...]:
    with open(str(distribution("movie-reviews").locate_file(MOVIE_REVIEWS)), encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if (row["source"] == "imdb") == (kind == "reviews")]
    found = [row["text"] for row in rows if kind == "sentences" or len(row["text"].split()) > REVIEW_TOKENS]
    return tuple(random.Random(0).sample(found, 2000))


@cache
def _described(model: str) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[model], model_max_length=REVIEW_TOKENS)
    return transformers.AutoConfig.from_pretrained(MODELS[model]), tokenizer


def load(model: str, device: str) -> tuple[Any, Any]:
    """The pretrained encoder under a seeded, untrained head, which costs what a trained one does."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(MODELS[model])
    return classifier.eval().to(device), _described(model)[1]


def matmul_rates(device: str) -> dict[str, float]:
    """FLOP/s of each way to multiply large matrices on this processor."""
    rows, width = (2048, 768) if device == "cpu" else (16384, 8192)
    inputs, weight = torch.randn(rows, width, device=device), torch.randn(4 * width, width, device=device)
    low_inputs, low_weight = inputs.bfloat16(), weight.bfloat16()
    products = {"fp32, default": lambda: inputs @ weight.T}
    if device == "cpu" and torch.backends.mkldnn.is_available():
        products["fp32, oneDNN"] = lambda: onednn_product(inputs, weight, None)
    if has_bf16(torch.device(device)):
        products["bf16"] = lambda: low_inputs @ low_weight.T
    rates = dict.fromkeys(products, 0.0)
    for name, multiply in list(products.items()) * 8:
        started = time.perf_counter()
        multiply()[0, 0].item()  # waits for a GPU
        rates[name] = max(rates[name], 2 * inputs.numel() * len(weight) / (time.perf_counter() - started))
    return rates
