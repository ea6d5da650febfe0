"""Times a first call on one text: `planted.explain` with its defaults, beside Captum's IG as its tutorial runs it.

    python benchmarks/first_call.py DATA

DATA holds imdb/ and sst2/. Each call has a fresh process, in which the libraries and DistilBERT SST-2 are loaded first.
"""

import multiprocessing
import sys
import time
from pathlib import Path

import pandas as pd
import torch
import transformers
from captum.attr import LayerIntegratedGradients

from planted.api import explain

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
STEPS = 32


def first_call(tool: str, text: str) -> float:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    started = time.perf_counter()
    if tool == "planted":
        explain((model, tokenizer), text)
    else:
        ids = tokenizer(text, return_tensors="pt", truncation=True).input_ids
        baseline = torch.full_like(ids, tokenizer.mask_token_id)
        baseline[:, [0, -1]] = ids[:, [0, -1]]
        target = int(model(ids).logits.argmax())
        method = LayerIntegratedGradients(lambda ids: model(ids).logits, model.get_input_embeddings())
        method.attribute(ids, baseline, target, n_steps=STEPS, internal_batch_size=8)
    return time.perf_counter() - started


def main(data: Path) -> None:
    sentence = pd.read_parquet(data / "sst2/validation.parquet").sentence[1]
    review = pd.read_parquet(data / "imdb/test.parquet").text[8]
    for text in sentence, review:
        for tool in "planted", "Captum":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(f"{len(text.split())} words, {tool}: {pool.apply(first_call, (tool, text)):.2f} s", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
