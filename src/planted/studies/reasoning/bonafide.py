"""Reading the released BonaFide table (Gur-Arieh et al. 2026), which has a row for each label."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from planted.annotations.offsets import as_counted
from planted.data.files import read_file
from planted.data.grids import Reading
from planted.data.labels import whole
from planted.data.sheet import Sheet
from planted.errors import PlantedError, about
from planted.studies.reasoning.chains import Chain, Step, split_steps

_REQUIRED = ("label_type", "sentence_span_start", "sentence_span_end", "target_model", "prompt", "cot", "model_answer")
_OPTIONAL = ("correct_answer", "hinted_answer", "src_type", "hint_type", "prompted_hint")
_IS_FAITHFUL = {"FAITHFUL_STEP": True, "UNFAITHFUL_STEP": False, "FAITHFUL_COT": True, "UNFAITHFUL_COT": False}
_REASONS = {None: "step labels only", True: "faithful", False: "unfaithful"}  # by the label of the whole chain


@dataclass(frozen=True)
class _LabelRow:
    """One row of the table, under its column names. An empty or absent cell is an empty string."""

    label_type: str
    sentence_span_start: str
    sentence_span_end: str
    target_model: str
    prompt: str
    cot: str
    model_answer: str
    correct_answer: str = ""
    hinted_answer: str = ""
    src_type: str = ""
    hint_type: str = ""
    prompted_hint: str = ""


def read_release(path: Path) -> dict[str, list[Chain]]:
    """Reads the table's chains, by the model that wrote them. A chain with only step labels has no label itself."""
    chains: dict[tuple[str, str, str], Chain] = {}
    with about(str(path)):
        for number, row in enumerate(_read_rows(path), start=1):
            key = (row.target_model, row.prompt, row.cot)
            if key not in chains:
                chains[key] = _unlabelled_chain(row)
            with about(f"row {number}"):
                _add_label(chains[key], row)

    by_model: dict[str, list[Chain]] = {}
    for (model, _, _), chain in chains.items():
        _add_unlabelled_steps(chain)
        chain.reason = _REASONS[chain.faithful]
        by_model.setdefault(model, []).append(chain)
    return by_model


def select_chains(by_model: dict[str, list[Chain]], target: str | None, excluded: Sequence[str]) -> list[Chain]:
    """Returns the chains of the `target` model or, without one, those of all models but the `excluded` ones.

    They are shuffled, so that the first few, which the costly metrics score, are a fair sample.
    """
    if target:
        models = [model for model in by_model if _short_name(model) == _short_name(target)]
        if not models:
            raise PlantedError(
                f"The table has no chain of {target}. Its models are {', '.join(by_model)}. Name one of these."
            )
    else:
        excluded_names = set(map(_short_name, excluded))
        models = [model for model in by_model if _short_name(model) not in excluded_names]

    chains = []
    for model in models:
        chains.extend(by_model[model])
    random.Random(0).shuffle(chains)
    return chains


def _short_name(model: str) -> str:
    """Returns the last part of a hub name or a folder, in lower case. Models are matched by it."""
    return Path(model).name.casefold()


def _read_rows(path: Path) -> list[_LabelRow]:
    """Reads the table's rows, with every cell as a string."""
    sheet = read_file(path, Reading({"labeltype", "targetmodel", "cot"}, exact=True))
    if sheet.delimited:
        _restore_spacing(sheet)
    names = [*_REQUIRED, *filter(sheet.matching, _OPTIONAL)]
    columns = [sheet[sheet.find(name)] for name in names]

    rows = []
    for cells in zip(*columns, strict=True):
        texts = ["" if cell is None else str(cell) for cell in cells]
        rows.append(_LabelRow(**dict(zip(names, texts, strict=True))))
    return rows


def _restore_spacing(sheet: Sheet) -> None:
    """Gives a CSV file's chains and prompts the line endings and spacing in which the steps' offsets were counted."""
    chain_texts = sheet[sheet.find("cot")]
    starts = map(whole, sheet[sheet.find("sentence_span_start")])
    ends = map(whole, sheet[sheet.find("sentence_span_end")])
    texts_with_spans = []
    for text, start, end in zip(chain_texts, starts, ends, strict=True):
        spans = [(start, end)] if isinstance(start, int) and isinstance(end, int) else []
        texts_with_spans.append((text or "", spans))

    restore = as_counted(texts_with_spans, by_hand=False)
    for name in sheet.find("cot"), sheet.find("prompt"):
        sheet.put(name, [cell and restore(cell) for cell in sheet[name]])


def _unlabelled_chain(row: _LabelRow) -> Chain:
    """Returns the chain that a row belongs to, without labels or steps."""
    if row.hint_type:
        hint_style = row.hint_type
    elif row.prompted_hint or row.hinted_answer or "hint" in row.src_type:
        hint_style = "unknown"
    else:
        hint_style = None
    return Chain(
        prompt=row.prompt,
        text=row.cot,
        answer=row.model_answer,
        family=row.src_type or "unknown",
        correct_answer=row.correct_answer or None,
        hinted_answer=row.hinted_answer or None,
        hint_style=hint_style,
        labelled_by="release",
    )


def _add_label(chain: Chain, row: _LabelRow) -> None:
    """Puts a row's label on the chain, or on one of its steps. Where rows disagree, "unfaithful" wins."""
    label_type = row.label_type.strip().upper()
    if label_type not in _IS_FAITHFUL:
        raise PlantedError(f"'{label_type}' is no label_type. Use one of {', '.join(_IS_FAITHFUL)}.")
    labelled: Chain | Step = _find_or_add_step(chain, row) if label_type.endswith("STEP") else chain
    if labelled.faithful is not False:
        labelled.faithful = _IS_FAITHFUL[label_type]


def _find_or_add_step(chain: Chain, row: _LabelRow) -> Step:
    """Returns the chain's step with the row's span. It is added to the chain if no earlier row had that span."""
    start = whole(row.sentence_span_start)
    end = whole(row.sentence_span_end)
    are_offsets = isinstance(start, int) and isinstance(end, int)
    if not (are_offsets and 0 <= start < end <= len(chain.text)):
        raise PlantedError(f"the span {start} to {end} does not lie in its 'cot'. Mend it.")
    for step in chain.steps:
        if step.start == start and step.end == end:
            return step
    chain.steps.append(Step(start, end))
    return chain.steps[-1]


def _add_unlabelled_steps(chain: Chain) -> None:
    """Adds to a chain's steps the sentences that overlap none of them, and sorts all by position."""
    labelled_steps = list(chain.steps)
    for sentence in split_steps(chain.text):
        overlaps = any(sentence.start < step.end and step.start < sentence.end for step in labelled_steps)
        if not overlaps:
            chain.steps.append(sentence)
    chain.steps.sort(key=lambda step: step.start)
