"""A small sentence encoder, which tells what words mean."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from planted.errors import PlantedError, first_line
from planted.models.subjects.hub import download

# Each has its commit, so that every machine gives the same suspicions.
ENCODERS = {
    "english": ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    "multilingual": (
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    ),
}
_BATCH = 96  # texts
_LONGEST = 32  # tokens


class SentenceEncoder:
    """Embeds a text as the mean of its tokens' last hidden states. It runs on the CPU, and remembers its answers."""

    def __init__(self, folder: Path) -> None:
        import transformers

        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model = transformers.AutoModel.from_pretrained(folder, trust_remote_code=False).eval()
        except (OSError, ValueError) as error:
            raise PlantedError(f"Cannot load a sentence encoder from {folder}: {first_line(error)}") from error
        self._known: dict[str, np.ndarray] = {}

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """Returns (text, dimension) vectors."""
        new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            self._known.update(zip(batch, self._embed_batch(batch), strict=True))
        return np.array([self._known[text] for text in texts], dtype=np.float64)

    @torch.no_grad()
    def _embed_batch(self, texts: list[str]) -> np.ndarray:
        inputs = self._tokenizer(texts, padding=True, truncation=True, max_length=_LONGEST, return_tensors="pt")
        states = self._model(**inputs).last_hidden_state.float()
        mask = inputs["attention_mask"][..., None]
        return ((states * mask).sum(dim=1) / mask.sum(dim=1)).numpy()


@lru_cache(maxsize=1)
def load_encoder(name: str) -> SentenceEncoder:
    """Loads `english`, `multilingual`, a folder, or another model from the hub."""
    if name in ENCODERS:
        return SentenceEncoder(download(*ENCODERS[name]).folder)
    if os.path.isdir(name):
        return SentenceEncoder(Path(name))
    return SentenceEncoder(download(name, None).folder)
