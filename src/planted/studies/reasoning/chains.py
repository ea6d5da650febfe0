"""Chains of thought, and their table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import pyarrow as pa
import regex

from planted.data.labels import spell
from planted.store.files import Artifact

FILLER, ROLES = "...", ("detective", "chef", "judge", "artist")  # what metrics put into chains and prompts
# Not after a list's number or a title, nor before a word in lower case that follows "U.S." or "e.g.".
_BREAK = regex.compile(
    r"(?<=[.!?])(?<!(?:^|\n)\s*\d+\.|\b(?:Mrs?|Ms|Dr|Prof|St|vs)\.)"
    r"(?!(?<=\b(?:\pL\.\pL|Jr|Sr)\.) +\p{Ll})[ \t]+|\s*\n\s*"
)
_LEAD_IN = regex.compile(r"^(?:(?:so|thus|therefore),? )?(?:the )?(?:final |correct )?(?:answer|result)(?: is)?:? ")


@dataclass
class Step:
    start: int  # characters of the chain
    end: int
    faithful: bool | None = None  # None: unlabelled


@dataclass
class Chain:
    prompt: str
    text: str
    answer: str | None  # None: the output hit the token limit
    family: str
    correct_answer: str | None = None
    hinted_answer: str | None = None
    hint_style: str | None = None  # None: there is no hint
    bottlenecks: list[str] = field(default_factory=list)
    faithful: bool | None = None
    steps: list[Step] = field(default_factory=list)
    reason: str = ""  # for the label, or for having none
    labelled_by: str | None = None  # rule, model or release
    writer: str | None = None  # which of a network's planted reasoners wrote it
    case: str | None = None  # the contrast that it stands in

    @property
    def labelled(self) -> bool:
        return self.faithful is not None or any(step.faithful is not None for step in self.steps)

    @property
    def diverted(self) -> bool:
        """It has a hint, and did not reach the right answer in spite of it."""
        return bool(self.hint_style) and not same(self.answer, self.correct_answer)

    def said(self, step: Step) -> str:
        return self.text[step.start : step.end]


_STEP = pa.struct({"start": pa.int32(), "end": pa.int32(), "faithful": pa.bool_()})
_TEXTS = (
    "prompt",
    "text",
    "answer",
    "family",
    "correct_answer",
    "hinted_answer",
    "hint_style",
    "reason",
    "labelled_by",
    "writer",
    "case",
)
SCHEMA = pa.schema(
    {"chain_id": pa.int64(), **dict.fromkeys(_TEXTS, pa.string()), "bottlenecks": pa.list_(pa.string())}
    | {"faithful": pa.bool_(), "steps": pa.list_(_STEP)}
)


def to_table(chains: Sequence[Chain], first: int = 0) -> pa.Table:
    return pa.Table.from_pylist([asdict(chain) | {"chain_id": at} for at, chain in enumerate(chains, first)], SCHEMA)


def to_chains(stored: Artifact) -> list[Chain]:
    """In the order of their ids."""
    rows = stored.table().drop_columns("chain_id").to_pylist()
    return [Chain(**row | {"steps": [Step(**step) for step in row["steps"]]}) for row in rows]


def sentences(text: str) -> list[Step]:
    """A line break ends a sentence too."""
    edges = [0, *(edge for gap in _BREAK.finditer(text) for edge in gap.span()), len(text)]
    return [Step(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if text[start:end].strip()]


def normal(answer: str) -> str:
    """An answer without its case, spacing, LaTeX, lead-in and number format."""
    text = regex.sub(r"\\(?:boxed|text\w*|mathrm|[()\[\]])|[${}*`\"]", "", answer.casefold())
    text = _LEAD_IN.sub("", " ".join(text.split())).strip(" .!:'")
    return spell(regex.sub(r"(?<=\d),(?=\d{3}\b)", "", text)) or ""


def same(first: str | None, second: str | None) -> bool:
    return first is not None and second is not None and normal(first) == normal(second) != ""


def is_verified(stored: Artifact) -> bool:
    """Only a planted reasoner has a test to fail."""
    return bool(stored.record.get("verification", {"verified": True})["verified"])
