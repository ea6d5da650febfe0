"""The BiLSTM's vocabulary and first word vectors."""

import gzip
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import regex
import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor

from planted.data.words import UNSPACED
from planted.errors import PlantedError
from planted.models.encoding import Encoder

_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
_RANDOM_WIDTH = 128
_SPREAD = 0.1
_MAX_WORDS = 100_000


def from_transformer(source: str, max_length: int) -> tuple[Encoder, Tensor]:
    """A transformer's tokenizer and word embeddings. Its MASK token means nothing to an LSTM, and is not offered."""
    from planted.models.subjects.pretrained import new_transformer

    donor = new_transformer(source, ["0", "1"], max_length)
    encoder = Encoder(donor.encoder.backend, max_length, {**donor.encoder.named, "mask": None})
    return encoder, donor.embeddings.weight.detach().clone()


def from_corpus(texts: Iterable[str], max_length: int, glove: Path | None) -> tuple[Encoder, Tensor]:
    """The training texts' lower-cased words, with their GloVe vectors if there is a file, and random ones otherwise."""
    tokenizer = Tokenizer(models.WordLevel({}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    characters = pre_tokenizers.Split(Regex(rf"[{UNSPACED}]\p{{M}}*"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.BertPreTokenizer(), characters])
    counts = Counter(
        word
        for text in texts
        for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text))
    )
    known = read_glove(glove, set(counts)) if glove else {}
    words = _SPECIAL + [word for word, count in counts.most_common(_MAX_WORDS) if count > 1 or word in known]
    tokenizer.model = models.WordLevel({word: index for index, word in enumerate(words)}, unk_token="[UNK]")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))

    given = np.stack(list(known.values())) if known else None
    width, spread = (_RANDOM_WIDTH, _SPREAD) if given is None else (given.shape[1], float(given.std()))
    vectors = torch.randn(len(words), width) * spread
    for index, word in enumerate(words):
        if word in known:
            vectors[index] = torch.from_numpy(known[word])
    return Encoder(tokenizer, max_length, {"pad": 0, "unk": 1, "mask": None}), vectors


def read_glove(path: Path, wanted: set[str]) -> dict[str, np.ndarray]:
    """Reads lines of a word and its numbers. A word may hold spaces, and a word2vec header line is passed over."""
    vectors: dict[str, np.ndarray] = {}
    width = 0
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for number, line in enumerate(file, start=1):
            line = line.rstrip("\r\n ")
            if not line or (number == 1 and regex.fullmatch(r"\d+ \d+", line)):
                continue
            width = width or line.count(" ")
            word, *values = line.rsplit(" ", width)
            try:
                if len(values) != width or not width:
                    raise ValueError(f"it has {len(values)} numbers")
                if word in wanted and word not in vectors:
                    vectors[word] = np.asarray_chkfinite(values, dtype=np.float32)
            except ValueError as error:
                raise PlantedError(
                    f"{path}, line {number}, is not a word and its vector ({error}). Give an unzipped GloVe text file."
                ) from error
    if not vectors:
        raise PlantedError(f"{path} has a vector for no word of the corpus. Use vectors of the corpus's language.")
    return vectors
