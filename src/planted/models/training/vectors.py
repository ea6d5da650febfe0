"""The BiLSTM's vocabulary and initial word vectors."""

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

_SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
_RANDOM_WIDTH = 128  # of word vectors, without GloVe
_RANDOM_STD = 0.1
_MAX_WORDS = 100_000
_WORD2VEC_HEADER = regex.compile(r"\d+ \d+")


def from_transformer(source: str, max_length: int) -> tuple[Encoder, Tensor]:
    """Returns a transformer's tokenizer and word embeddings.

    Its MASK token means nothing to an LSTM, so the encoder does not offer it.
    """
    from planted.models.subjects.pretrained import new_transformer

    transformer = new_transformer(source, ["0", "1"], max_length)
    named_ids = {**transformer.encoder.named, "mask": None}
    encoder = Encoder(transformer.encoder.backend, max_length, named_ids)
    return encoder, transformer.embeddings.weight.detach().clone()


def from_corpus(texts: Iterable[str], max_length: int, glove: Path | None) -> tuple[Encoder, Tensor]:
    """Returns a tokenizer for the texts' lower-cased words, and a vector for each word.

    A word gets its vector from the `glove` file if that has one, and a random one otherwise. A word that occurs only
    once and has no GloVe vector is left out.
    """
    tokenizer = _word_splitter()
    counts = _count_words(tokenizer, texts)
    glove_vectors = read_glove(glove, set(counts)) if glove else {}
    words = list(_SPECIAL_TOKENS)
    for word, count in counts.most_common(_MAX_WORDS):
        if count > 1 or word in glove_vectors:
            words.append(word)

    ids = {word: index for index, word in enumerate(words)}
    tokenizer.model = models.WordLevel(ids, unk_token="[UNK]")
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"]))
    encoder = Encoder(tokenizer, max_length, {"pad": ids["[PAD]"], "unk": ids["[UNK]"], "mask": None})
    return encoder, _initial_vectors(words, glove_vectors)


def _word_splitter() -> Tokenizer:
    """Returns a tokenizer that splits lower-cased text into words, and has no vocabulary yet.

    In a script that is written without spaces, each character is a word.
    """
    tokenizer = Tokenizer(models.WordLevel({}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    by_characters = pre_tokenizers.Split(Regex(rf"[{UNSPACED}]\p{{M}}*"), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.BertPreTokenizer(), by_characters])
    return tokenizer


def _count_words(tokenizer: Tokenizer, texts: Iterable[str]) -> Counter[str]:
    """Counts the words of all texts, as the tokenizer normalises and splits them."""
    counts: Counter[str] = Counter()
    for text in texts:
        normalised = tokenizer.normalizer.normalize_str(text)
        counts.update(word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(normalised))
    return counts


def _initial_vectors(words: list[str], glove_vectors: dict[str, np.ndarray]) -> Tensor:
    """Returns (word, dim) vectors: GloVe's where it has one, and elsewhere random ones of the same scale."""
    width = _RANDOM_WIDTH
    std = _RANDOM_STD
    if glove_vectors:
        table = np.stack(list(glove_vectors.values()))
        width = table.shape[1]
        std = float(table.std())
    vectors = torch.randn(len(words), width) * std
    for index, word in enumerate(words):
        if word in glove_vectors:
            vectors[index] = torch.from_numpy(glove_vectors[word])
    return vectors


def read_glove(path: Path, wanted: set[str]) -> dict[str, np.ndarray]:
    """Returns the vectors of the `wanted` words, from a file whose lines each hold a word and its numbers.

    A word may hold spaces, and a word2vec header line is passed over.
    """
    vectors: dict[str, np.ndarray] = {}
    width = 0
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for number, raw_line in enumerate(file, start=1):
            line = raw_line.rstrip("\r\n ")
            is_header = number == 1 and _WORD2VEC_HEADER.fullmatch(line)
            if not line or is_header:
                continue
            if not width:  # the first vector sets it
                width = line.count(" ")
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
