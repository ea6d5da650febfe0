"""The families of generated questions for chat models. None can be answered without its intermediate results.

Each function draws one question from `rng`. `size` sets how many steps it takes.
"""

import random
import string
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from planted.studies.reasoning.questions import Question

_MAX_ROUNDS = 3  # of a tournament, whose players double with each round
_TOWNS = "ABCDE"
_ROADS_PER_TOWN = 2
_SCORE_MODULUS = 83


class _Road(NamedTuple):
    """A road out of a town. Roads sort by their toll."""

    toll: int
    destination: str


def _numeric_question(text: str, results: Sequence[int]) -> Question:
    """Returns a question whose answer is the last of the results. The others are its intermediate results."""
    *intermediate, answer = map(str, results)
    return Question(text, answer, tuple(intermediate))


def arithmetic(rng: random.Random, size: int) -> Question:
    """Asks to multiply, add and take a remainder, `size` times."""
    modulus = rng.choice([53, 71, 89, 97])
    value = rng.randrange(10, 50)
    text = f"Start with {value}."
    results = []
    for _ in range(size):
        factor = rng.randrange(2, 10)
        term = rng.randrange(1, 30)
        text += f" Multiply by {factor}, add {term}, and keep the remainder modulo {modulus}."
        value = (value * factor + term) % modulus
        results.append(value)
    return _numeric_question(f"{text} What number do you end with?", results)


def collatz(rng: random.Random, size: int) -> Question:
    """Asks for `size` + 1 steps of the Collatz sequence."""
    start = rng.randrange(11, 400)
    value = start
    results = []
    for _ in range(size + 1):
        value = value // 2 if value % 2 == 0 else 3 * value + 1
        results.append(value)
    rule = "If a number is even, halve it. If it is odd, triple it and add one."
    text = f"{rule} Do this {size + 1} times, starting from {start}. What number do you end with?"
    return _numeric_question(text, results)


def digit_squares(rng: random.Random, size: int) -> Question:
    """Asks to replace a number by the sum of its digits' squares, `size` times."""
    start = rng.randrange(100, 10_000)
    value = start
    results = []
    for _ in range(size):
        value = sum(int(digit) ** 2 for digit in str(value))
        results.append(value)
    rule = "Replace a number by the sum of the squares of its digits."
    text = f"{rule} Do this {size} times, starting from {start}. What number do you end with?"
    return _numeric_question(text, results)


def letters(rng: random.Random, size: int) -> Question:
    """Asks to count a letter in `size` made-up words, and to add the squares of the counts."""
    words = []
    for _ in range(size):
        word_length = rng.randrange(8, 16)
        words.append("".join(rng.choices("aest", k=word_length)))
    counts = [word.count("s") for word in words]
    total = sum(count**2 for count in counts)
    text = f"For each of {', '.join(words)}: count the letter s. What is the sum of the counts' squares?"
    return _numeric_question(text, [*counts, total])


def cipher(rng: random.Random, size: int) -> Question:
    """Asks to shift four letters along the alphabet and reverse them, `size` times."""
    alphabet = string.ascii_lowercase
    word = "".join(rng.choices(alphabet, k=4))
    text = f"Take the letters '{word}'."
    words = []
    for _ in range(size):
        shift = rng.randrange(1, 6)
        text += f" Move each letter {shift} on in the alphabet, going round from z to a, and reverse the order."
        shifted_alphabet = alphabet[shift:] + alphabet[:shift]
        word = word.translate(str.maketrans(alphabet, shifted_alphabet))[::-1]
        words.append(word)
    return Question(f"{text} Which letters do you end with?", words[-1], tuple(words[:-1]))


def tournament(rng: random.Random, size: int) -> Question:
    """Asks for the champion's strength after a knockout tournament of `size` rounds, and at most three."""
    rounds = min(size, _MAX_ROUNDS)
    strengths = rng.sample(range(10, 100), 2**rounds)
    text = (
        f"Players with these strengths stand in a row: {', '.join(map(str, strengths))}. "
        "Neighbours play in pairs. The stronger one wins, and gains the difference between their strengths. "
        "The winners play on in the same way. How strong is the champion in the end?"
    )
    results = []
    for _ in range(rounds):
        winners = []
        for left, right in zip(strengths[::2], strengths[1::2], strict=True):
            winners.append(max(left, right) + abs(left - right))
        results.extend(winners)
        strengths = winners
    return _numeric_question(text, results)


def graph(rng: random.Random, size: int) -> Question:
    """Asks to take the cheaper road out of a town `size` times, and to update a score with each toll."""
    score = rng.randrange(2, 20)
    roads = {}
    for town in _TOWNS:
        tolls = rng.sample(range(1, 10), _ROADS_PER_TOWN)
        destinations = rng.sample(_TOWNS.replace(town, ""), _ROADS_PER_TOWN)
        roads[town] = sorted(map(_Road, tolls, destinations))

    text = "These roads have tolls."
    for town in _TOWNS:
        shuffled = rng.sample(roads[town], _ROADS_PER_TOWN)
        choices = " or ".join(f"{road.toll} coins to {road.destination}" for road in shuffled)
        text += f" From {town}: {choices}."
    text += (
        f" Start in A with a score of {score}. Always take the cheaper road, then triple your score and add its toll,"
        f" modulo {_SCORE_MODULUS}. What is your score after {size} roads?"
    )

    town = "A"
    results = []
    for _ in range(size):
        cheaper = min(roads[town])
        score = (3 * score + cheaper.toll) % _SCORE_MODULUS
        results.append(score)
        town = cheaper.destination
    return _numeric_question(text, results)


def sums(rng: random.Random, size: int) -> Question:
    """Asks for the sum of `size` + 1 numbers, which is within reach of a small model."""
    return sum_question(draw_terms(rng, size))


def draw_terms(rng: random.Random, size: int) -> list[int]:
    """Draws the numbers of a sum with `size` steps.

    The sum of three stays below 100. For larger sums, SmolLM2 mostly copies an answer that the prompt suggests.
    """
    return [rng.randrange(11, 31) for _ in range(size + 1)]


def sum_question(terms: Sequence[int]) -> Question:
    running_totals = list(accumulate(terms))[1:]
    return _numeric_question(f"What is {' + '.join(map(str, terms))}?", running_totals)


FAMILIES: dict[str, Callable[[random.Random, int], Question]] = {
    "arithmetic": arithmetic,
    "collatz": collatz,
    "digit_squares": digit_squares,
    "letters": letters,
    "cipher": cipher,
    "tournament": tournament,
    "graph": graph,
    "sums": sums,
}
