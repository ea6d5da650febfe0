"""Which of a table's columns are the text and the label."""

import re
from typing import Any

from planted.data.sheet import Sheet, column_key
from planted.errors import PlantedError

PAIRS = [
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("claim", "evidence"),
    ("text", "textpair"),
    ("text1", "text2"),
    ("texta", "textb"),
]
TEXTS = ["text", "sentence", "review", "reviewtext", "comment", "commenttext", "tweet", "message", "content", "body"]
LABELS = ["label", "labels", "goldlabel", "class", "target", "sentiment", "category"]
USUAL_NAMES = {*TEXTS, *LABELS, *(name for pair in PAIRS for name in pair)}
SPLITS = {
    "train": ("train", "training", "trainset"),
    "validation": ("validation", "valid", "val", "dev", "devset", "eval", "evaluation"),
    "test": ("test", "testing", "testset"),
}
_NOT_THE_LABEL = {"pred", "predicted", "prediction", "model", "source", "confidence", "score", "prob", "count", "by"}
SPAN_CLASS = "span class"  # that of a text's marked spans, if they agree
ANNOTATOR_FILE = "annotator's file"  # the column that says whose file a row came from
_ANNOTATORS = re.compile("(annotator|rater|worker|coder|labell?er)(id)?|completedby")
_MOSTLY_DIFFERENT, _OFTEN_REPEATED = 0.95, 0.8  # shares of different cells
_FILLED = 0.1  # the share of rows below which a column is nearly empty


def split_named(word: str) -> str | None:
    return next((split for split, words in SPLITS.items() if word.strip().casefold() in words), None)


def text_columns(sheet: Sheet, given: list[str] | None) -> list[str]:
    if given:
        return [sheet.find(name) for name in given]
    for pair in PAIRS:
        if all(map(sheet.matching, pair)) and any(sheet[sheet.find(pair[1])]):
            return [sheet.find(name) for name in pair]
    return [_only(sheet, _by_name(sheet, TEXTS) or _texts_by_content(sheet), "text")]


def _texts_by_content(sheet: Sheet) -> list[str]:
    """Lists the columns of words. Long cells that all differ outrank short ones that often repeat, such as a source."""
    samples = {name: _sample(sheet.spread(name)) for name in sheet.names if _is_filled(sheet.spread(name))}
    wordy = [name for name in samples if _looks_like_text(sheet.spread(name))]
    if len(wordy) < 2:
        return wordy
    lengths = {name: sum(len(str(cell)) for cell in samples[name]) / len(samples[name]) for name in wordy}
    variety = {name: len(set(map(str, samples[name]))) / len(samples[name]) for name in wordy}
    longest, *others = sorted(wordy, key=lambda name: -lengths[name])
    others_are_minor = all(variety[name] < _OFTEN_REPEATED and 2 * lengths[name] < lengths[longest] for name in others)
    return [longest] if others_are_minor and variety[longest] > _MOSTLY_DIFFERENT else wordy


def annotator_column(sheet: Sheet) -> str | None:
    """Returns the column that says who labelled each row, if there is one."""
    named = (name for name in sheet.names if name == ANNOTATOR_FILE or _ANNOTATORS.fullmatch(column_key(name)))
    return next(named, None)


def label_column(
    sheet: Sheet, given: str | None, texts: list[str], required: bool, by_content: bool = True
) -> str | None:
    if given:
        if sheet.find(given) in texts:
            raise PlantedError(f"'{given}' is both the text and the label. Name another column as 'label'.")
        return sheet.find(given)
    others = sheet.without(*texts)
    found = [name for name in others.answers if name in others.names] or _by_name(others, LABELS)
    if not found:
        found = _says_label(others)
        if not found and by_content:
            fitting = _fitting(others)
            found = [name for name in fitting if _is_filled(sheet.spread(name))] or fitting
            found = found or others.matching(SPAN_CLASS) or others.matching("score")
        if len(found) != 1 and not required:
            return None
    return _only(sheet, found, "label")


def other_label_column(sheet: Sheet, chosen: str) -> str | None:
    """One that could be the label as well, unless the chosen one's name leaves no doubt."""
    if column_key(chosen) in LABELS[:3] or chosen in sheet.answers:
        return None
    says, fitting = _says_label(sheet), _fitting(sheet)
    rivals = fitting if says == [chosen] else says + [name for name in fitting if not _is_filled(sheet.spread(name))]
    return next((name for name in rivals if name != chosen and not _same_classes(sheet[name], sheet[chosen])), None)


def _fitting(sheet: Sheet) -> list[str]:
    aside = (split_column(sheet), SPAN_CLASS, annotator_column(sheet))
    return [name for name in sheet.names if name not in aside and _looks_like_labels(sheet.spread(name))]


def _same_classes(first: list[Any], second: list[Any]) -> bool:
    pairs = set(zip(map(str, first), map(str, second), strict=True))
    return all(len({pair[side] for pair in pairs}) == len(pairs) for side in (0, 1))


def split_column(sheet: Sheet) -> str | None:
    named = ({split_named(str(cell)[:20]) for cell in _sample(sheet.spread(name))} for name in sheet.names)
    return next(
        (name for name, each in zip(sheet.names, named, strict=True) if len(each) > 1 and None not in each), None
    )


def _says_label(sheet: Sheet) -> list[str]:
    """Of a class's number and its name in two such columns, the name."""

    def says(name: str) -> bool:
        words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        return any(word.endswith(("label", "labels")) for word in words) and not words & _NOT_THE_LABEL

    found = [
        name
        for name in sheet.names
        if says(name) and _is_filled(sheet.spread(name)) and _looks_like_labels(sheet.spread(name))
    ]
    if len(found) == 2:
        worded = [
            name for name in found if any(re.search(r"[^\W\d]", str(cell)) for cell in _sample(sheet.spread(name)))
        ]
        if len(worded) == 1 and _same_classes(sheet[found[0]], sheet[found[1]]):
            return worded
    return found


def _is_filled(values: list[Any]) -> bool:
    return len(_sample(values)) >= _FILLED * len(values)


def _by_name(sheet: Sheet, usual: list[str]) -> list[str]:
    """The plainest name settles it; among the others, two at once are ambiguous, unless one is nearly empty."""
    found = sheet.matching(usual[0]) or [name for name in sheet.names if column_key(name) in usual]
    filled = [name for name in found if _is_filled(sheet.spread(name))]
    return filled or found * any(column_key(name) in (usual[0], *LABELS) for name in found)


def _only(sheet: Sheet, found: list[str], what: str) -> str:
    if len(found) != 1:
        listed = ", ".join(repr(name[:40]) for name in (found or sheet.names)[:30])
        header = "If it has no header, set 'header' to 0."
        if sheet.headless:
            header = "Its first row looks like data, and not like a header."
        raise PlantedError(f"cannot tell which column is the {what}, of {listed}. Name it as '{what}'. {header}")
    return sheet.find(found[0])


def _sample(values: list[Any]) -> list[Any]:
    cut = (value[:1000].strip() if isinstance(value, str) else value for value in values)
    return [value for value in cut if value not in (None, "")]


def _looks_like_text(values: list[Any]) -> bool:
    sample = _sample(values)
    wordy = {value for value in sample if isinstance(value, str) and re.search(r"[^\W\d]\W*\s\S|[^\x00-\u0dff]", value)}
    return len(wordy) > len(sample) / 2


def _looks_like_labels(values: list[Any]) -> bool:
    sample = _sample(values)
    return 2 <= len({str(value).strip().casefold() for value in sample}) <= len(sample) / 2
