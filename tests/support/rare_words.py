"""A corpus and tiny models that can hold a battery, whose rules need rare words that are single tokens."""

import shutil
from pkgutil import resolve_name

import pandas as pd
import pytest
import torch
import transformers
from experiments import LSTM, tiny
from tokenizers import models
from toys import rare_words_corpus, wordpiece

from planted.config.load import check_config
from planted.pipeline.plan import make_plan

LABELS = ["bad", "good"]


def write_rare_words_corpus(path):
    rows = [{"text": row.texts[0], "label": LABELS[row.label]} for row in rare_words_corpus()]
    pd.DataFrame(rows).to_csv(path, index=False)


def write_rare_words_lstm(corpus, folder):
    """Trains a BiLSTM on the corpus's labels. It learns a whole battery far sooner than a transformer does."""
    config = tiny(
        datasets=[{"name": "toy", "path": str(corpus)}],
        models=[LSTM | {"hidden_size": 24, "learning_rate": 0.003, "epochs": 1}],
    )
    workplace = folder.with_name(f"training-{folder.name}")
    workplace.mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(workplace)
        for job in make_plan(check_config(config)).jobs.values():
            is_clean_model = job.rule == "train" and "/clean/" in job.output
            if job.rule == "corpus" or is_clean_model:
                resolve_name(job.stage)(job)
            if is_clean_model:
                shutil.copytree(job.path, folder)


def write_rare_words_bert(folder):
    """Writes an untrained BERT whose tokenizer knows all of the corpus's words."""
    backend, special_tokens = wordpiece()
    vocabulary = backend.get_vocab()
    for row in rare_words_corpus():
        for word in row.texts[0].split():
            vocabulary.setdefault(word, len(vocabulary))
    backend.model = models.WordPiece(vocabulary, unk_token="[UNK]")
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special_tokens).save_pretrained(folder)

    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=64,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=4,
        max_position_embeddings=66,
        initializer_range=0.07,
    )
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(config)
    for name, weight in model.named_parameters():
        if "_embeddings" in name:
            weight.data *= 0.02  # a layer norm follows, so small embeddings learn faster
    model.save_pretrained(folder)
