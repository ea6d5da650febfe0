"""The random reference."""

from collections.abc import Sequence

from planted.config.methods import Method
from planted.methods.passes import Salience, Task


def random(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    draws = [task.rng(index, "random").random(len(example)) for index, example in enumerate(task.examples)]
    return {"random": [Salience(scores, passes=0) for scores in draws]}
