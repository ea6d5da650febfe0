"""Transformers from the hub, a folder or the caller's own objects."""

import copy
import json
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging as transformers_logging

from planted.errors import PlantedError
from planted.models.network import frozen_copy
from planted.models.subjects.transformer import Route, Transformer
from planted.progress import log

_CUTS = (True, False, None, "longest_first")
_CHECKED: WeakKeyDictionary[Any, dict[Any, Route]] = WeakKeyDictionary()  # so that a caller's model is probed once


def borrow(model: Any, tokenizer: Any) -> Transformer:
    """Wraps a caller's model without changing it. The weights are shared rather than copied."""
    model = getattr(model, "_orig_mod", model)  # inside torch.compile's wrapper
    inner = model.get_base_model() if hasattr(type(model), "get_base_model") else model
    kinds = " ".join(kind.__name__ for kind in type(inner).__mro__)
    if not hasattr(model, "config") or "Classification" not in kinds or "TokenClassification" in kinds:
        raise PlantedError(f"{type(model).__name__} is no classifier. Load it with AutoModelForSequenceClassification.")
    checked = _CHECKED.setdefault(model, {})
    key = (type(tokenizer), len(tokenizer), *tokenizer.model_input_names, *map(type, model.modules()))
    classifier = Transformer(frozen_copy(model), copy.deepcopy(tokenizer), route=checked.get(key))
    checked[key] = classifier.route
    return classifier


def from_pipeline(pipeline: Any) -> Transformer:
    """With the pipeline's own output function and limit on the length."""
    if not any(kind.__name__ == "TextClassificationPipeline" for kind in type(pipeline).__mro__):
        raise PlantedError(f"This is a {pipeline.task} pipeline. Give a function from texts to its probabilities.")
    model, options = borrow(pipeline.model, pipeline.tokenizer), dict(pipeline._preprocess_params)
    chosen = pipeline._postprocess_params.get("function_to_apply")
    usual = "sigmoid" if len(model.labels) == 1 and pipeline.model.config.problem_type != "regression" else model.link
    model.link = {"none": "identity"}.get(chosen.value, chosen.value) if chosen else usual  # type: ignore[assignment]
    if model.link == "sigmoid" and model.problem == "regression":
        model.problem = "multi_label"
    if (limit := options.pop("max_length", None)) and options.get("truncation") is not False:
        model.encoder.max_length = min(model.encoder.max_length, limit)
    if options.get("padding") != "max_length" or (model.pads and pipeline.tokenizer.padding_side == "right"):
        options.pop("padding", None)  # it pads nothing, or the model ignores it
    other = {key for key, value in options.items() if key != "truncation" or value not in _CUTS}
    if other or type(pipeline).__name__ != "TextClassificationPipeline":
        what = f"the option {', '.join(sorted(other))}" if other else "steps of its own"
        raise PlantedError(f"The pipeline has {what}. Give a function from texts to its probabilities.")
    return model


def load_transformer(source: str) -> Transformer:
    """A fine-tuned model."""
    folder = Path(source).expanduser()
    if (folder / "adapter_config.json").exists():
        return Transformer(*_with_adapter(folder))
    model, tokenizer, missing = _load(str(folder) if folder.exists() else source)
    if missing:
        raise _untrained(source, missing)
    return Transformer(model, tokenizer)


def new_transformer(source: str, labels: Sequence[str], max_length: int) -> Transformer:
    """A pretrained model with a head for these labels."""
    model, tokenizer, _ = _load(
        source,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        problem_type="single_label_classification",
        ignore_mismatched_sizes=True,
    )
    if tokenizer.pad_token is None:  # so that the checkpoint also takes batches outside planted
        tokenizer.pad_token = tokenizer.eos_token
    model.config.pad_token_id = tokenizer.pad_token_id
    return Transformer(model, tokenizer, max_length)


def _load(source: str, **options: Any) -> tuple[Any, Any, set[str]]:
    transformers_logging.disable_progress_bar()
    try:
        model, report = AutoModelForSequenceClassification.from_pretrained(
            source,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
            use_kernels=False,
            **options,
        )
        tokenizer = AutoTokenizer.from_pretrained(source)
    except (OSError, ValueError) as error:
        raise PlantedError(
            f"Cannot load the model {source}: {str(error).splitlines()[0]} Give a hub name, or a folder to which a "
            "model and its tokenizer were written with save_pretrained."
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise PlantedError(f"{source} has no tokenizer. Add it with tokenizer.save_pretrained.")
    return model, tokenizer, set(report["missing_keys"])


def _with_adapter(folder: Path) -> tuple[Any, Any]:
    """The folder holds the adapter and the head, whose size it does not otherwise record."""
    if not find_spec("peft"):
        raise PlantedError(f"{folder} holds a PEFT adapter. Run: pip install peft")
    from peft import PeftModel

    base = json.loads((folder / "adapter_config.json").read_bytes())["base_model_name_or_path"]
    weights = load_file(folder / "adapter_model.safetensors")
    ends = ("score.weight", ".classifier.weight", "classifier.out_proj.weight")
    sizes = [{"num_labels": len(weight)} for name, weight in weights.items() if name.endswith(ends)]
    if (folder / "config.json").exists():
        options: dict[str, Any] = {"config": AutoConfig.from_pretrained(folder)}
    else:
        options = sizes[0] if sizes else {}
        log.warning("%s has no config.json, so its labels and its kind of output are taken from the base model", folder)
    model, tokenizer, missing = _load(base, **options)
    if untrained := [name for name in missing if not any(saved.endswith(name) for saved in weights)]:
        raise _untrained(str(folder), untrained)
    if (folder / "tokenizer_config.json").exists():
        tokenizer = AutoTokenizer.from_pretrained(folder)
    return PeftModel.from_pretrained(model, folder), tokenizer


def _untrained(source: str, missing: Iterable[str]) -> PlantedError:
    return PlantedError(
        f"{source} has no trained weights for {', '.join(sorted(missing)[:4])}, so its predictions would be random. "
        "Use a fine-tuned classifier."
    )
