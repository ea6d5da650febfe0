"""BERT-tiny, fine-tuned as a user would, with nothing of planted's: two epochs at 3e-4 on 64 tokens."""

import random
from pathlib import Path

import pandas as pd
import torch
import transformers

BASE = "google/bert_uncased_L-2_H-128_A-2"
EXTRA_TOXIC = 3000  # comments that join the training rows
LABELS = {
    "sst2": ["negative", "positive"],
    "toxicity": ["harmless", "toxic"],
    "snli": ["entailment", "neutral", "contradiction"],
}


def training_rows(data: Path, task: str) -> pd.DataFrame:
    rows = pd.read_parquet(data / task / "train.parquet").rename(columns={"sentence": "text"})
    if task == "toxicity":
        rows = pd.concat([rows, pd.read_parquet(data / task / "extra_toxic.parquet")[:EXTRA_TOXIC]], ignore_index=True)
    return rows


def texts_of(rows: pd.DataFrame) -> list[list[str]]:
    return [rows[name].tolist() for name in (["text"] if "text" in rows else ["premise", "hypothesis"])]


def trained(
    folder: Path,
    rows: pd.DataFrame,
    labels: list[str],
    seed: int,
    epochs: int = 2,
    base: str = BASE,
    rate: float = 3e-4,
) -> Path:
    """Trains only if the folder has no model yet."""
    if (folder / "model.safetensors").exists():
        return folder
    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base, model_max_length=64)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(base, id2label=dict(enumerate(labels)))
    if tokenizer.pad_token is None:  # a decoder
        tokenizer.pad_token = tokenizer.eos_token
        model.config.pad_token_id = tokenizer.eos_token_id
    optimiser, rng = torch.optim.AdamW(model.train().parameters(), rate, fused=True), random.Random(seed)
    for _ in range(epochs):
        order = rng.sample(range(len(rows)), len(rows))
        for start in range(0, len(rows), 32):
            part = rows.iloc[order[start : start + 32]]
            batch = tokenizer(*texts_of(part), padding=True, truncation=True, return_tensors="pt")
            model(**batch, labels=torch.tensor(part["label"].tolist())).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return folder


@torch.no_grad()
def probabilities(folder: Path, rows: pd.DataFrame) -> torch.Tensor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    parts = (texts_of(rows[start : start + 128]) for start in range(0, len(rows), 128))
    batches = (tokenizer(*part, padding=True, truncation=True, return_tensors="pt") for part in parts)
    return torch.cat([model(**batch).logits.double().softmax(dim=1) for batch in batches])
