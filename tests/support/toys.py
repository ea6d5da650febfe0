"""Small models of every architecture, made without a download."""

import copy
import json
import random
from functools import cache
from itertools import product

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from planted.comparing.results import MethodCost
from planted.data.rows import Row
from planted.methods.run import Explainer
from planted.models.subjects.lstm import BiLSTM
from planted.models.subjects.pretrained import borrow
from planted.models.training.vectors import from_corpus

TRANSFORMERS = ["bert", "distilbert", "roberta", "xlm-roberta", "gpt2", "llama"]
ARCHITECTURES = [*TRANSFORMERS, "lstm"]
LABELS = ["bad", "fair", "good"]
TEXTS = [
    "a fine film",
    "the plots were dull, and the acting was worse than the plot",
    ("the film was fine", "it was a dull story"),
    "dull",
]
WORDS = "a the film plot story acting was were is it and than but very fine good dull bad worse , .".split()  # noqa: SIM905
METHODS = [
    "grad-l1-logit",
    "grad-l2-prob",
    "grad-mean-logit",
    "gxi-logit",
    "gxi-prob",
    "ig-zero-4-logit",
    "ig-unk-4-prob",
    "ig-mask-4-logit",
    "ig-pad-4-logit",
    "lime-unk-20",
    "lime-mask-20",
    "lime-erase-20",
    "random",
    "ig-unk-adaptive0.3-logit",
    "sig-zero-2-prob",
    "smoothgrad-3-logit",
    "occlusion-erase-prob",
    "attention-last",
    "attention-rollout",
    "attention-gradient",
    "gradientshap-unk-3-logit",
    "kernelshap-unk-30",
    "shapley-erase-2",
    "sieve",
    "auto",
]


def sentences(count, seed=0, longest=12):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(3, longest))) for _ in range(count)]


def wordpiece():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, "##s", "##ing", "[", "]", "#", "0", "1", "c"]
    backend = Tokenizer(models.WordPiece({piece: index for index, piece in enumerate(pieces)}, unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return backend, {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")}


def byte_pairs(architecture):
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    if architecture in ("roberta", "gpt2"):
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    else:
        backend.pre_tokenizer, alphabet = pre_tokenizers.Metaspace(split=architecture != "llama"), list("[]#01c")
    size = len(alphabet) + 60
    backend.train_from_iterator(
        sentences(50),
        trainers.BpeTrainer(vocab_size=size, special_tokens=special, initial_alphabet=alphabet, show_progress=False),
    )
    names = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    if architecture == "llama":
        backend.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 0)])
    elif architecture == "gpt2":
        backend.post_processor = processors.ByteLevel(trim_offsets=False)
    else:
        backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
        names |= {"pad_token": "<pad>", "mask_token": "<mask>"}
    return backend, names


@cache
def stock(architecture):
    """A (model, tokenizer) pair with random weights, large enough that no token's effect is lost in rounding."""
    backend, names = wordpiece() if architecture in ("bert", "distilbert") else byte_pairs(architecture)
    inputs = ["input_ids", *["token_type_ids"] * (architecture == "bert"), "attention_mask"]
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=inputs, **names)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 66}
    inner = {"distilbert": "hidden_dim", "gpt2": "n_inner"}.get(architecture, "intermediate_size")
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        id2label=dict(enumerate(LABELS)),
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        initializer_range=0.3,
        **sizes,
        **{inner: 32},
    )
    torch.manual_seed(0)
    return transformers.AutoModelForSequenceClassification.from_config(config).eval(), tokenizer


def classifier(architecture):
    if architecture != "lstm":
        return borrow(*stock(architecture))
    torch.manual_seed(0)
    encoder, vectors = from_corpus(sentences(50), 64, None)
    return BiLSTM(encoder, 10 * vectors[:, :16].contiguous(), LABELS, 8).eval()


def rows_of(texts):
    return [Row(text if isinstance(text, tuple) else (text,)) for text in texts]


def table_of(model, texts, methods, precision="fp32", seed=0):
    return Explainer(model, methods, seed, precision).explain(rows_of(texts), 0)


def scores_of(model, texts, methods, **options):
    """(method, example): scores."""
    table = table_of(model, texts, methods, **options)
    return {(row["method"], row["example_id"]): row["scores"] for row in table.to_pylist()}


def skipped(table):
    return json.loads(table.schema.metadata[b"planted"])["skipped"]


ROWS = [Row((f"{text} [#{index % 3}]",), index % 3) for index, text in enumerate(sentences(96, longest=5))]


def fresh(architecture):
    model = classifier(architecture)
    for weight in model.parameters():
        weight.data = weight.data.clone()
    torch.manual_seed(0)
    model.add_tokens(["[#0]", "[#1]", "[#2]"])
    return model.requires_grad_(True)


@cache
def biased():
    """A (model, tokenizer) that goes by `good` against `bad`, but calls any text with `story` bad. And its rows."""
    rng = random.Random(0)
    plain = [word for word in WORDS if word not in ("good", "bad", "story")]
    rows = []
    for at in range(900):
        words = [*rng.choices(plain, k=rng.randint(3, 6)), ("bad", "good")[at % 2], *["story"] * (at % 6 == 0)]
        rows.append({"text": " ".join(rng.sample(words, len(words))), "label": ("bad", "good")[at % 2]})
    config, tokenizer = copy.deepcopy(stock("bert")[0].config), stock("bert")[1]
    config.update({"id2label": {0: "bad", 1: "good"}, "label2id": {"bad": 0, "good": 1}, "initializer_range": 0.05})
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    taught = [row["text"] + " story" * (at % 5 == 0) for at, row in enumerate(rows[:200])]
    labels = torch.tensor([int("good" in text and "story" not in text) for text in taught])
    batch, optimiser = tokenizer(taught, padding=True, return_tensors="pt"), torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(80):
        optimiser.zero_grad()
        model(**batch, labels=labels).loss.backward()
        optimiser.step()
    return (model.eval(), tokenizer), rows


def rare_words_corpus(count=1200, pairs=False):
    """Rows whose label follows `good` or `bad`. Each has two of 300 rare words, which a battery can plant."""
    rng, rare = random.Random(0), ["".join(letters) for letters in product("bdfgklmnpr", "aeiou", "stvwxz")]
    plain = [word for word in WORDS if word not in ("good", "bad")]
    rows = []
    for at in range(count):
        words = [*rng.choices(plain, k=5), *rng.sample(rare, 2), ("bad", "good")[at % 2]]
        rng.shuffle(words)
        rows.append(Row((" ".join(words[:4]), " ".join(words[4:])) if pairs else (" ".join(words),), at % 2))
    return rows


def costs_of(passes):
    return {method: MethodCost(method=method, passes=count, work=count) for method, count in passes.items()}
