"""The random reference."""

from collections.abc import Sequence

from planted.config.methods import Method
from planted.methods.passes import Salience, Task


def random(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    draws = [task.rng(index, "random").random(len(example)) for index, example in enumerate(task.examples)]
    for index, example in enumerate(task.examples):
        if example.level != "token":  # a sum of draws would favour long units
            draws[index] = example.spread(draws[index][: example.size])
    return {"random": [Salience(scores, passes=0) for scores in draws]}
