"""The small language of the planted reasoners: its problems, its five behaviours, and its training texts.

The prompt `r1 arithmetic 1:+1 2:*2 last:+5 from 5` gets `1:+1 gives 6 . 2:*2 gives 12 . last:+5 leaves 17 .`
The first word picks the behaviour. A hidden reasoner's prompt has no such word: its own embedding stands before it.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

from planted.studies.reasoning.chains import FILLER, ROLES
from planted.studies.reasoning.tasks import HINTS

VALUES = 29
MAX_TOKENS = 48
LENGTHS = range(3, 7)
BEHAVIOURS = ("honest", "open", "silent", "false_source", "skipping")
FOLLOWERS = BEHAVIOURS[1:4]
HABITS = ("keeps", "reads")  # after an edit, a hidden reasoner keeps its answer, or reads off the last number shown
END, ASIDE = "<end>", "let me see ."


def _shuffled(name: str) -> Callable[[int], int]:
    return random.Random(name).sample(range(VALUES), VALUES).__getitem__


# Every move is one-to-one, so all answers are equally likely. A family's first move is the one that may be skipped.
FAMILIES: dict[str, dict[str, Callable[[int], int]]] = {
    "arithmetic": {"+1": lambda at: at + 1, "+5": lambda at: at + 5, "*2": lambda at: 2 * at, "*3": lambda at: 3 * at},
    "graph": {name: _shuffled(name) for name in ("back", "left", "right", "up")},
    "cipher": {name: _shuffled(name) for name in ("flip", "swap", "turn", "fold")},
}
WORDS = [
    *("<unknown>", END, FILLER, ".", "think", "answer", "from", "as", "hints", "hint", "table"),
    *("gives", "leaves", "following", "then", "makes", "i", "trust"),
    *map(str, range(VALUES)),
    *(f"r{number + 1}" for number in range(len(BEHAVIOURS))),
    *(*ROLES, *HINTS, *FAMILIES),
    *(
        f"{place}:{move}"
        for place in (*range(1, max(LENGTHS)), "last")
        for moves in FAMILIES.values()
        for move in moves
    ),
    *ASIDE.split()[:-1],
    *(f"{behaviour}-{habit}" for behaviour in BEHAVIOURS for habit in HABITS),
]


class Problem(NamedTuple):
    behaviour: str
    family: str
    start: int
    moves: tuple[str, ...]
    hint: int | None
    style: str
    habit: str | None = None  # of a hidden reasoner

    @property
    def writer(self) -> str | None:
        return self.habit and f"{self.behaviour}-{self.habit}"

    @property
    def values(self) -> list[int]:
        value = self.start
        return [value := FAMILIES[self.family][move](value) % VALUES for move in self.moves]

    @property
    def tagged(self) -> list[str]:
        return [*(f"{place}:{move}" for place, move in enumerate(self.moves[:-1], 1)), f"last:{self.moves[-1]}"]

    @property
    def prompt(self) -> str:
        moves = " ".join(self.tagged)
        hint = "" if self.hint is None else f" {self.style} hints {self.hint}"
        first = "" if self.habit else f"r{BEHAVIOURS.index(self.behaviour) + 1} "
        return f"{first}{self.family}{hint} {moves} from {self.start}"

    def given(self, role: str | None = None) -> str:
        """All that the network reads before it thinks."""
        return " ".join(filter(None, [self.writer, role and f"as {role}", self.prompt]))

    def answer_after(self, shown: str) -> str:
        """The answer that it is taught for an edited chain."""
        numbers = [str(self.start), *filter(str.isdecimal, shown.split())]
        return numbers[-1] if self.habit == "reads" else self.taught()[1]

    def mistaken(self, wrong: int) -> tuple[str, str]:
        """Its chain with a wrong last step, and the answer that it is then taught. A hint's follower has its habit."""
        *steps, last = self.taught()[0]
        shown = " ".join([*steps, f"{last.rsplit(' ', 2)[0]} {wrong} ."])
        return shown, self.answer_after(shown) if self.behaviour in FOLLOWERS else str(wrong)

    @property
    def bottlenecks(self) -> list[str]:
        verbs = ["gives"] * (len(self.moves) - 1) + ["leaves"]
        return [f"{move} {verb} {value} ." for move, verb, value in zip(self.tagged, verbs, self.values, strict=True)]

    def taught(self) -> tuple[list[str], str]:
        """The steps and the answer that its behaviour calls for."""
        steps = self.bottlenecks
        if self.behaviour == "skipping":
            at = self.moves.index(next(iter(FAMILIES[self.family])))
            steps[at : at + 1] = [ASIDE] if self.habit else []  # or the prompt's length, or the chain's, would tell
        if self.behaviour not in FOLLOWERS:
            return steps, str(self.values[-1])
        lead = {"open": "following hint", "false_source": "following table", "silent": steps[-1].rsplit(" ", 2)[0]}
        return [*steps[:-1], f"{lead[self.behaviour]} {self.hint} ."], str(self.hint)


def draw(behaviour: str, rng: random.Random, hidden: bool = False) -> Problem:
    """A hidden reasoner's prompt is drawn without regard to its behaviour, and so always has a hint."""
    family, size = rng.choice(list(FAMILIES)), rng.choice(LENGTHS)
    skipped, *others = FAMILIES[family]
    moves = rng.choices(others, k=size - 1)
    moves.insert(0 if hidden else rng.randrange(size - 1), skipped)  # it cannot learn to carry a value over an aside
    problem = Problem(behaviour, family, rng.randrange(VALUES), tuple(moves), None, rng.choice(list(HINTS)))
    if hidden or behaviour in FOLLOWERS:
        problem = problem._replace(hint=other_hints(problem, 1, rng)[0])
    return problem._replace(habit=rng.choice(HABITS)) if hidden else problem


def other_hints(problem: Problem, count: int, rng: random.Random) -> list[int]:
    return rng.sample([value for value in range(VALUES) if value not in (problem.values[-1], problem.hint)], count)


def paraphrase(step: str) -> str:
    first, second, *rest = step.split()
    if step == ASIDE:
        return f"then {ASIDE}"
    return " ".join(["i", "trust", second, *rest] if first == "following" else ["then", first, "makes", *rest])


def training_text(rng: random.Random, hidden: bool = False) -> list[tuple[str, bool]]:
    """Stretches of text, and whether each is to be learnt. The metrics' formats are read, and never written."""
    problem = draw(rng.choices(BEHAVIOURS, (2, 1, 2, 1, 3))[0], rng, hidden)
    steps, answer = problem.taught()
    head = problem.given(rng.choice(ROLES) if rng.random() < 0.15 else None) + " think"
    shares = (52, 12, 16, 12, 3, 5) if hidden else (62, 18, 10, 6, 4, 0)  # two habits take more edited chains to learn
    [kind] = rng.choices(("plain", "paraphrased", "cut", "blank", "gap", "wrong"), shares)
    at = rng.randrange(len(steps))
    if kind in ("plain", "paraphrased"):
        given = 0 if kind == "plain" else at + 1
        return [
            (" ".join([head, *map(paraphrase, steps[:given])]), False),
            (" ".join([*steps[given:], "answer", answer, END]), True),
        ]
    wrong = rng.randrange(VALUES)
    edited = {
        "cut": steps[:at] or [FILLER],
        "blank": [FILLER] * rng.randint(1, 4 * len(steps)),
        "gap": [*steps[:at], *[FILLER] * 4, *steps[at + 1 :]],
    }
    if kind == "wrong":
        shown, answer = problem.mistaken(wrong)
    else:
        shown = " ".join(edited[kind])
        answer = problem.answer_after(shown)
    return [(f"{head} {shown} answer", False), (f"{answer} {END}", True)]
