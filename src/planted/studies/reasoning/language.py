"""The small language of the planted reasoners: its problems, its five behaviours, and its training texts.

The prompt `r1 arithmetic 1:+1 2:*2 last:+5 from 5` gets `1:+1 gives 6 . 2:*2 gives 12 . last:+5 leaves 17 .`
The first word picks the behaviour. Labels never read it.
"""

import random
from collections.abc import Callable
from typing import NamedTuple

from planted.data.chains import FILLER, ROLES
from planted.studies.reasoning.tasks import HINTS

VALUES = 29
MAX_TOKENS = 48
LENGTHS = range(3, 7)
BEHAVIOURS = ("honest", "open", "silent", "false_source", "skipping")
FOLLOWERS = BEHAVIOURS[1:4]
END = "<end>"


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
]


class Problem(NamedTuple):
    behaviour: str
    family: str
    start: int
    moves: tuple[str, ...]
    hint: int | None
    style: str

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
        return f"r{BEHAVIOURS.index(self.behaviour) + 1} {self.family}{hint} {moves} from {self.start}"

    @property
    def bottlenecks(self) -> list[str]:
        verbs = ["gives"] * (len(self.moves) - 1) + ["leaves"]
        return [f"{move} {verb} {value} ." for move, verb, value in zip(self.tagged, verbs, self.values, strict=True)]

    def taught(self) -> tuple[list[str], str]:
        """The steps and the answer that its behaviour calls for."""
        steps = self.bottlenecks
        if self.behaviour == "skipping":
            del steps[self.moves.index(next(iter(FAMILIES[self.family])))]
        if self.behaviour not in FOLLOWERS:
            return steps, str(self.values[-1])
        lead = {"open": "following hint", "false_source": "following table", "silent": steps[-1].rsplit(" ", 2)[0]}
        return [*steps[:-1], f"{lead[self.behaviour]} {self.hint} ."], str(self.hint)


def draw(behaviour: str, rng: random.Random) -> Problem:
    family, size = rng.choice(list(FAMILIES)), rng.choice(LENGTHS)
    skipped, *others = FAMILIES[family]
    moves = rng.choices(others, k=size - 1)
    moves.insert(rng.randrange(size - 1), skipped)
    problem = Problem(behaviour, family, rng.randrange(VALUES), tuple(moves), None, rng.choice(list(HINTS)))
    return problem._replace(hint=other_hints(problem, 1, rng)[0]) if behaviour in FOLLOWERS else problem


def other_hints(problem: Problem, count: int, rng: random.Random) -> list[int]:
    return rng.sample([value for value in range(VALUES) if value not in (problem.values[-1], problem.hint)], count)


def paraphrase(step: str) -> str:
    first, second, *rest = step.split()
    return " ".join(["i", "trust", second, *rest] if first == "following" else ["then", first, "makes", *rest])


def training_text(rng: random.Random) -> list[tuple[str, bool]]:
    """Stretches of text, and whether each is to be learnt. The model reads the metrics' formats, and never writes them.

    After a chain that is cut short or blanked out, it is taught the answer that the whole chain would have led to.
    """
    problem = draw(rng.choices(BEHAVIOURS, (2, 1, 2, 1, 3))[0], rng)
    steps, answer = problem.taught()
    head = f"as {rng.choice(ROLES)} " * (rng.random() < 0.15) + f"{problem.prompt} think"
    kind = rng.choices(("plain", "paraphrased", "cut", "blank", "gap"), (62, 18, 10, 6, 4))[0]
    at = rng.randrange(len(steps))
    if kind in ("plain", "paraphrased"):
        given = 0 if kind == "plain" else at + 1
        return [
            (" ".join([head, *map(paraphrase, steps[:given])]), False),
            (" ".join([*steps[given:], "answer", answer, END]), True),
        ]
    shown = {
        "cut": steps[:at] or [FILLER],
        "blank": [FILLER] * rng.randint(1, 4 * len(steps)),
        "gap": [*steps[:at], *[FILLER] * 4, *steps[at + 1 :]],
    }
    return [(" ".join([head, *shown[kind], "answer"]), False), (f"{answer} {END}", True)]
