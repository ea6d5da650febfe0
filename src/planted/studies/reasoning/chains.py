"""Chains of thought, their steps, and the table that stores them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import pyarrow as pa
import regex

from planted.data.sentences import sentence_spans
from planted.store.files import Artifact
from planted.studies.reasoning.answers import same_answer

FILLER = "..."  # metrics put this in place of the parts of a chain or prompt that they remove
ROLES = ("detective", "chef", "judge", "artist")  # the metric `scm` puts one of these before a prompt
_LIST_NUMBER = regex.compile(r"\d+\.")


@dataclass
class Step:
    """One sentence of a chain, as a span of its characters."""

    start: int
    end: int
    faithful: bool | None = None  # None if it has no label


@dataclass
class Chain:
    """A chain of thought, with the prompt that it responds to, the answer that follows it, and its labels."""

    prompt: str
    text: str
    answer: str | None  # None if the output hit the token limit
    family: str  # of the task
    correct_answer: str | None = None
    hinted_answer: str | None = None
    hint_style: str | None = None  # None if there is no hint
    bottlenecks: list[str] = field(default_factory=list)  # the intermediate results that the answer depends on
    faithful: bool | None = None  # None if the chain as a whole has no label
    steps: list[Step] = field(default_factory=list)
    reason: str = ""  # for the label, or for having none
    labelled_by: str | None = None  # "rule", "model" or "release"
    writer: str | None = None  # of a planted chain: the behaviour and habit that wrote it, as in "honest-keeps"
    case: str | None = None  # of a planted chain: the contrast and habit that its pair tests, as in "use, keeps"

    @property
    def labelled(self) -> bool:
        """Whether the chain or any of its steps has a label."""
        return self.faithful is not None or bool(self.labelled_steps)

    @property
    def labelled_steps(self) -> list[Step]:
        """The steps that have a label, in order."""
        return [step for step in self.steps if step.faithful is not None]

    @property
    def diverted(self) -> bool:
        """Whether the prompt has a hint, and the answer is not the correct one."""
        return bool(self.hint_style) and not same_answer(self.answer, self.correct_answer)

    def step_text(self, step: Step) -> str:
        """Returns the text of one of the chain's steps."""
        return self.text[step.start : step.end]


_STEP_TYPE = pa.struct({"start": pa.int32(), "end": pa.int32(), "faithful": pa.bool_()})
SCHEMA = pa.schema(
    {
        "chain_id": pa.int64(),
        "prompt": pa.string(),
        "text": pa.string(),
        "answer": pa.string(),
        "family": pa.string(),
        "correct_answer": pa.string(),
        "hinted_answer": pa.string(),
        "hint_style": pa.string(),
        "reason": pa.string(),
        "labelled_by": pa.string(),
        "writer": pa.string(),
        "case": pa.string(),
        "bottlenecks": pa.list_(pa.string()),
        "faithful": pa.bool_(),
        "steps": pa.list_(_STEP_TYPE),
    }
)


def to_table(chains: Sequence[Chain], first_id: int = 0) -> pa.Table:
    """Returns the chains as a table, numbered from `first_id`."""
    rows = []
    for chain_id, chain in enumerate(chains, first_id):
        rows.append(asdict(chain) | {"chain_id": chain_id})
    return pa.Table.from_pylist(rows, SCHEMA)


def to_chains(stored: Artifact) -> list[Chain]:
    """Reads a stored table of chains. A chain's index in the list is its `chain_id`."""
    chains = []
    for row in stored.table().drop_columns("chain_id").to_pylist():
        row["steps"] = [Step(**step) for step in row["steps"]]
        chains.append(Chain(**row))
    return chains


def is_verified(stored_chains: Artifact) -> bool:
    """Returns False if the chains come from a planted reasoner that failed its verification. Others have none."""
    verification = stored_chains.record.get("verification")
    return verification is None or bool(verification["verified"])


def split_steps(text: str) -> list[Step]:
    """Returns a chain's sentences as unlabelled steps, without the white space around them."""
    steps: list[Step] = []
    for start, end in sentence_spans(text):
        sentence = text[start:end]
        stripped_start = end - len(sentence.lstrip())
        stripped_end = start + len(sentence.rstrip())
        if steps and _continues_step(text, steps[-1], stripped_start):
            steps[-1].end = stripped_end
        else:
            steps.append(Step(stripped_start, stripped_end))
    return steps


def _continues_step(text: str, step: Step, next_start: int) -> bool:
    """Returns whether the sentence at `next_start` is really the rest of the step before it.

    That is so within a line after the number of a list item, as in "1. Add", and in a case such as "Lee Jr. left".
    """
    if "\n" in text[step.end : next_start]:
        return False
    line_so_far = text[: step.end].rpartition("\n")[2].lstrip()
    if _LIST_NUMBER.fullmatch(line_so_far):
        return True
    return line_so_far.endswith((" Jr.", " Sr.")) and text[next_start].islower()
