"""Reading the released BonaFide table (Gur-Arieh et al. 2026), which has a row for each label."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from planted.annotations.offsets import as_counted
from planted.data.columns import Sheet
from planted.data.files import read_file
from planted.data.grids import Reading
from planted.data.labels import whole
from planted.errors import PlantedError, about
from planted.studies.reasoning.chains import Chain, Step, sentences

_NEEDED = ("label_type", "sentence_span_start", "sentence_span_end", "target_model", "prompt", "cot", "model_answer")
_OPTIONAL = ("correct_answer", "hinted_answer", "src_type", "hint_type", "prompted_hint")
_LABELS = {"FAITHFUL_STEP": True, "UNFAITHFUL_STEP": False, "FAITHFUL_COT": True, "UNFAITHFUL_COT": False}


def chains_of(by_model: dict[str, list[Chain]], target: str | None, excluded: Sequence[str]) -> list[Chain]:
    """Those of the `target` model or, without one, of all but the `excluded` ones."""
    if target and not any(_is(target, name) for name in by_model):
        raise PlantedError(
            f"The table has no chain of {target}. Its models are {', '.join(by_model)}. Name one of these."
        )
    names = [
        name for name in by_model if (_is(target, name) if target else not any(_is(each, name) for each in excluded))
    ]
    chains = [chain for name in names for chain in by_model[name]]
    random.Random(0).shuffle(chains)  # so that the costly metrics' first few are a fair sample
    return chains


def _is(given: str, name: str) -> bool:
    """By the last part of a hub name or a folder."""
    return Path(given).name.casefold() == Path(name).name.casefold()


def read_release(path: Path) -> dict[str, list[Chain]]:
    """By model. A chain with step labels alone has no label of its own."""
    found: dict[tuple[str, str, str], Chain] = {}
    with about(str(path)):
        sheet = read_file(path, Reading({"labeltype", "targetmodel", "cot"}, exact=True))
        if sheet.delimited:
            _restore(sheet)
        names = [*_NEEDED, *(name for name in _OPTIONAL if sheet.matching(name))]
        for number, cells in enumerate(zip(*(sheet[sheet.find(name)] for name in names), strict=True), start=1):
            row = dict.fromkeys(_OPTIONAL, "") | {
                name: "" if cell is None else str(cell) for name, cell in zip(names, cells, strict=True)
            }
            with about(f"row {number}"):
                _add_label(found.setdefault((row["target_model"], row["prompt"], row["cot"]), _chain(row)), row)
    by_model: dict[str, list[Chain]] = {}
    for (model, _, _), chain in found.items():
        free = [
            each
            for each in sentences(chain.text)
            if all(each.end <= given.start or given.end <= each.start for given in chain.steps)
        ]
        chain.steps = sorted(chain.steps + free, key=lambda step: step.start)
        chain.reason = {None: "step labels only", True: "faithful", False: "unfaithful"}[chain.faithful]
        by_model.setdefault(model, []).append(chain)
    return by_model


def _restore(sheet: Sheet) -> None:
    chains, starts, ends = (sheet[sheet.find(name)] for name in ("cot", "sentence_span_start", "sentence_span_end"))
    edges = zip(map(whole, starts), map(whole, ends), strict=True)
    spans = [[(start, end)] * (type(start) is type(end) is int) for start, end in edges]
    restore = as_counted([(text or "", each) for text, each in zip(chains, spans, strict=True)], by_hand=False)
    for column in chains, sheet[sheet.find("prompt")]:
        column[:] = [cell and restore(cell) for cell in column]


def _chain(row: dict[str, Any]) -> Chain:
    hinted = row["prompted_hint"] or row["hinted_answer"] or "hint" in row["src_type"]
    answers = row["correct_answer"] or None, row["hinted_answer"] or None
    style = row["hint_type"] or ("unknown" if hinted else None)
    return Chain(
        row["prompt"],
        row["cot"],
        row["model_answer"],
        row["src_type"] or "unknown",
        *answers,
        style,
        labelled_by="release",
    )


def _add_label(chain: Chain, row: dict[str, Any]) -> None:
    row["label_type"] = row["label_type"].strip().upper()
    if row["label_type"] not in _LABELS:
        raise PlantedError(f"'{row['label_type']}' is no label_type. Use one of {', '.join(_LABELS)}.")
    label = _LABELS[row["label_type"]]
    holder: Chain | Step = chain
    if row["label_type"].endswith("STEP"):
        start, end = (whole(row[f"sentence_span_{edge}"]) for edge in ("start", "end"))
        if not (type(start) is type(end) is int and 0 <= start < end <= len(chain.text)):
            raise PlantedError(f"the span {start} to {end} does not lie in its 'cot'. Mend it.")
        known = [step for step in chain.steps if (step.start, step.end) == (start, end)]
        holder = known[0] if known else Step(start, end)
        chain.steps += [holder] * (not known)
    holder.faithful = label and holder.faithful is not False  # one unfaithful part makes the whole unfaithful
