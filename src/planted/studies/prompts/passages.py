"""The real passages whose sentences surround a planted fact."""

from collections.abc import Iterable
from pathlib import Path

from planted.data.files import read_file
from planted.data.grids import Reading
from planted.data.sentences import sentence_spans
from planted.errors import PlantedError, about

_MIN_WORDS = 8
_MAX_WORDS = 20


def read_passages(path: Path, column: str) -> list[str]:
    """Returns the distinct texts in one column of a file, in their order, without the empty ones."""
    with about(str(path)):
        sheet = read_file(path, Reading({column}))
        cells = sheet[sheet.find(column)]
        passages = [str(cell) for cell in cells if cell]
    return list(dict.fromkeys(passages))


def usable_sentences(passages: Iterable[str], min_count: int) -> list[str]:
    """Returns the passages' distinct sentences of 8 to 20 words, in their order. Too few of them are an error."""
    sentences = []
    for passage in passages:
        for start, end in sentence_spans(passage):
            words = passage[start:end].split()
            sentence = " ".join(words)
            # Methods split the context again, so a sentence must still be one sentence when it stands alone.
            if _MIN_WORDS <= len(words) <= _MAX_WORDS and len(sentence_spans(sentence)) == 1:
                sentences.append(sentence)
    distinct = list(dict.fromkeys(sentences))
    if len(distinct) < min_count:
        raise PlantedError(
            f"The passages have {len(distinct)} sentences of {_MIN_WORDS} to {_MAX_WORDS} words, "
            f"and {min_count} are needed. Add some."
        )
    return distinct
