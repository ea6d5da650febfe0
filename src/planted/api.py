"""`planted.explain`."""

from collections.abc import Iterable, Sequence
from typing import get_args

import pyarrow as pa
import torch

from planted.config.methods import group_methods
from planted.config.schema import Device, Precision
from planted.data.rows import Row
from planted.errors import PlantedError, suggest
from planted.methods.run import Explainer
from planted.methods.table import join
from planted.models.batcher import CHUNK
from planted.models.devices import describe, pick_device
from planted.models.load import ModelSource, load_classifier
from planted.pipeline.jobs import versions
from planted.progress import log
from planted.store.files import record_of, with_record


@torch.inference_mode(False)
def explain(
    model: ModelSource,
    texts: str | Iterable[str | Sequence[str]],
    methods: str | Iterable[str],
    precision: Precision = "auto",
    *,
    seed: int = 0,
    device: Device = "auto",
) -> pa.Table:
    """Scores each token of each text for the class that the model predicts.

    Args:
        model: A fine-tuned classifier: a hub name, a folder, or a `(model, tokenizer)` pair, which is left unchanged.
        texts: Strings, or pairs of strings.
        methods: Method names, such as `grad-l2-logit` or `lime-unk-1000`.
        precision: `auto`, `fp32` or `bf16`.
        seed: For the methods that sample.
        device: `auto`, `cpu`, `cuda` or `mps`.

    Returns:
        A row for each text and method. A method that the model cannot run is left out, with a logged warning.
    """
    for name, value, valid in ("precision", precision, Precision), ("device", device, Device):
        if value not in get_args(valid):
            raise PlantedError(f"'{value}' is no {name}. {suggest(str(value), get_args(valid))}")
    names = [methods] if isinstance(methods, str) else list(methods)
    rows = [_row(index, text) for index, text in enumerate([texts] if isinstance(texts, str) else texts)]
    if not rows or not group_methods(names):
        raise PlantedError("There is nothing to do. Give at least one text and one method.")

    explainer = Explainer(load_classifier(model).to(pick_device(device)), names, seed, precision)
    table = join([explainer.explain(rows[start : start + CHUNK], start) for start in range(0, len(rows), CHUNK)])
    record = record_of(table)
    for name, reason in record["skipped"].items():
        log.warning("skipped %s: %s", name, reason)
    if record["truncated"]:
        log.warning("cut %d text(s) to the model's %d tokens", record["truncated"], explainer.model.encoder.max_length)
    return with_record(
        table, record | {"seed": seed, "device": describe(explainer.model.device), "versions": versions()}
    )


def _row(index: int, text: str | Sequence[str]) -> Row:
    parts = tuple(text) if isinstance(text, list | tuple) else (text,)
    if len(parts) > 2 or not parts or not all(isinstance(part, str) for part in parts):
        raise PlantedError(f"Text {index} is {text!r:.60}. Give a string, or a pair of strings.")
    return Row(tuple(map(str, parts)))
