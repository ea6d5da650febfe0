"""Random scores, as the reference that any method should beat."""

from collections.abc import Sequence

from planted.config.methods import Method
from planted.methods.passes import Salience, Task


def random(task: Task, methods: Sequence[Method]) -> dict[str, list[Salience]]:
    """Gives each token, word or sentence a uniform random score, without running the model."""
    saliences = []
    for index, example in enumerate(task.examples):
        scores = task.rng(index, "random").random(len(example))
        if example.level != "token":  # one draw for each unit, since a sum of draws would favour long units
            scores = example.spread(scores[: example.size])
        saliences.append(Salience(scores, passes=0))
    return {"random": saliences}
