"""Transformers classifiers from the hub, a folder or the caller's own objects."""

import copy
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification

from planted.errors import PlantedError
from planted.models.network import frozen_copy
from planted.models.subjects.folders import (
    ADAPTER_CONFIG,
    LOAD_IT_YOURSELF,
    Folder,
    Loaded,
    load_pretrained,
    load_tokenizer,
    loading,
    locate,
    refuse_unused,
)
from planted.models.subjects.heads import without_peft_wrapper
from planted.models.subjects.quantised import by_outputs, is_quantised
from planted.models.subjects.routes import Route, module_types
from planted.models.subjects.subject import Subject
from planted.models.subjects.transformer import Transformer

_HEAD_WEIGHTS = ("score.weight", ".classifier.weight", "classifier.out_proj.weight")
_OTHER_HEADS = ("ForTokenClass", "ForImage", "ForAudio", "ForMultipleChoice")  # as parts of a class's name
_MAX_LISTED_WEIGHTS = 4
# The route of each caller's model, by its tokenizer and its modules, so that it is checked only once.
_KNOWN_ROUTES: WeakKeyDictionary[Any, dict[Any, Route]] = WeakKeyDictionary()


def from_objects(model: Any, tokenizer: Any) -> Subject:
    """Wraps a caller's model and tokenizer, which stay unchanged."""
    model = getattr(model, "_orig_mod", model)  # inside torch.compile's wrapper
    stock_class = type(without_peft_wrapper(model))
    class_names = " ".join(base.__name__ for base in stock_class.__mro__)
    other_head = any(head in class_names for head in _OTHER_HEADS)
    if not hasattr(model, "config") or "Classification" not in class_names or other_head:
        raise PlantedError(
            f"{type(model).__name__} is no sequence classifier of transformers. Load it with "
            "AutoModelForSequenceClassification, or give a function from texts to its probabilities."
        )
    return by_outputs(model, tokenizer) if is_quantised(model) else borrow(model, tokenizer)


def borrow(model: Any, tokenizer: Any) -> Transformer:
    """Wraps a caller's classifier. Weights in fp32 are shared rather than copied."""
    routes = _KNOWN_ROUTES.setdefault(model, {})
    key = (type(tokenizer), len(tokenizer), *tokenizer.model_input_names, *module_types(model))
    classifier = Transformer(frozen_copy(model), copy.deepcopy(tokenizer), route=routes.get(key))
    routes[key] = classifier.route
    if model.name_or_path and Path(model.name_or_path).is_dir():
        classifier.folder = Path(model.name_or_path)
    return classifier


def from_folder(folder: Folder) -> Subject:
    """Loads a fine-tuned classifier, or an adapter on its base model."""
    settings = folder.settings("config.json")
    if (folder.path / ADAPTER_CONFIG).exists():
        return _with_adapter(folder)
    quantised = bool(settings.get("quantization_config"))
    loaded = load_pretrained(folder, AutoModelForSequenceClassification) if quantised else _load(folder)
    _refuse_untrained(folder, loaded.missing)
    refuse_unused(folder, loaded.model, loaded.unused)
    if quantised:
        return by_outputs(loaded.model, loaded.tokenizer)
    classifier = Transformer(loaded.model, loaded.tokenizer)
    classifier.folder = folder.path
    classifier.original_dtype = _stored_dtype(folder)
    return classifier


def new_transformer(source: str, labels: Sequence[str], max_length: int) -> Transformer:
    """Loads a pretrained model, with a new head for these labels."""
    model, tokenizer, _, _ = _load(
        locate(source),
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        problem_type="single_label_classification",
        ignore_mismatched_sizes=True,
    )
    if tokenizer.pad_token is None:  # so that the checkpoint also takes batches outside planted
        tokenizer.pad_token = tokenizer.eos_token
    model.config.get_text_config().pad_token_id = tokenizer.pad_token_id
    return Transformer(model, tokenizer, max_length)


def _load(folder: Folder, **options: Any) -> Loaded:
    """Loads a sequence classifier in fp32, with the attention that can give its weights."""
    options |= {"dtype": torch.float32, "attn_implementation": "eager"}
    return load_pretrained(folder, AutoModelForSequenceClassification, **options)


def _stored_dtype(folder: Folder) -> torch.dtype:
    """Returns the dtype that save_pretrained recorded for the weights."""
    settings = folder.settings("config.json")
    name = settings.get("dtype") or settings.get("torch_dtype") or "float32"
    return getattr(torch, name)


def _with_adapter(folder: Folder) -> Transformer:
    """Loads a PEFT adapter on its base model. The folder holds the head too."""
    if not find_spec("peft"):
        raise PlantedError(f"{folder.name} holds a PEFT adapter. Run: pip install peft")
    from peft import PeftModel, get_peft_model_state_dict, load_peft_weights

    adapter = folder.settings(ADAPTER_CONFIG)
    if adapter.get("task_type") not in (None, "SEQ_CLS"):
        raise PlantedError(
            f"{folder.name} holds an adapter for the task {adapter['task_type']}, and not one that classifies whole "
            "texts. Use a fine-tuned classifier, or give a function that turns this model's outputs into scores."
        )
    weights = load_peft_weights(str(folder.path), device="cpu")
    base = locate(adapter["base_model_name_or_path"], adapter.get("revision"))
    loaded = _load(base, **_head_options(folder, base, weights))
    untrained = []
    for name in loaded.missing:
        if not any(adapter_name.endswith(name) for adapter_name in weights):
            untrained.append(name)
    _refuse_untrained(folder, untrained)
    has_tokenizer = (folder.path / "tokenizer_config.json").exists()
    tokenizer = load_tokenizer(folder) if has_tokenizer else loaded.tokenizer
    with loading(folder.name):
        model = PeftModel.from_pretrained(loaded.model, folder.path)
    used_weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    unused = [name for name in weights if name not in used_weights and "embed" not in name]
    refuse_unused(folder, loaded.model, unused)
    classifier = Transformer(model, tokenizer)
    classifier.folder = folder.path
    classifier.original_dtype = _stored_dtype(base)
    return classifier


def _head_options(folder: Folder, base: Folder, weights: dict[str, torch.Tensor]) -> dict[str, Any]:
    """Returns the options that give an adapter's base model the right head.

    Without a config.json of its own, an adapter must continue a classifier's head, whose config then holds.
    """
    if (folder.path / "config.json").exists():
        config = AutoConfig.from_pretrained(folder.path, trust_remote_code=False)
        return {"config": config, "ignore_mismatched_sizes": True}
    base_config = AutoConfig.from_pretrained(base.path, trust_remote_code=False)
    base_classifies = any(name.endswith("ForSequenceClassification") for name in base_config.architectures or ())
    head_sizes = {len(weight) for name, weight in weights.items() if name.endswith(_HEAD_WEIGHTS)}
    if head_sizes and not (base_classifies and head_sizes == {base_config.num_labels}):
        raise PlantedError(
            f"{folder.name} holds an adapter with a new head, and no config.json says whether its outputs are classes, "
            f"labels or scores. Add the model's config with model.config.save_pretrained. Or else: {LOAD_IT_YOURSELF}"
        )
    return {}


def _refuse_untrained(folder: Folder, missing: Iterable[str]) -> None:
    """Refuses a folder that lacks some of the model's weights, which would then be random."""
    names = sorted(missing)
    if names:
        raise PlantedError(
            f"{folder.name} has no trained weights for {', '.join(names[:_MAX_LISTED_WEIGHTS])}, so its predictions "
            "would be random. Use a fine-tuned classifier."
        )
