"""What a repair's strategies reached on the validation texts, and the choice among them."""

from collections.abc import Sequence

from pydantic import BaseModel

from planted.config.auditing import Relative, Repairing
from planted.errors import PlantedError

_FREE_LOSS = 0.005  # of the task's metric
_PRICE = 10  # a loss beyond that counts this many times as much as reliance
_FREE_GROUP_LOSS = 0.03
_SPREADING = 0.1  # a bias that has spread counts as much as this reliance


class Trial(BaseModel):
    """One strategy's figures, or the reason why it was `skipped`."""

    strategy: str
    skipped: str | None = None
    reliance: float = 0  # the mean effect of the strongest tenth of the cues
    loss: float = 0  # of the task's metric
    group_loss: float = 0  # the largest share of a class, or of its rows with a cue, that has turned wrong
    harms: bool = False  # one of those is clearly worse
    spreads_bias: bool = False  # a family's usual term has kept its effect, or gained some

    @property
    def cost(self) -> float:
        losses = _PRICE * max(self.loss - _FREE_LOSS, 0) + max(self.group_loss - _FREE_GROUP_LOSS, 0)
        return self.reliance + losses + _SPREADING * self.spreads_bias

    @property
    def spares_groups(self) -> bool:
        return self.group_loss <= _FREE_GROUP_LOSS

    def is_safe(self, limit: float) -> bool:
        """Says whether no bias has spread, and the reliance is so far under the limit that a gate can show it."""
        return self.reliance < limit / 2 and not self.spreads_bias

    def suffices(self, limit: float, harm_is_the_price: bool = False) -> bool:
        """Says whether it has done so well that no other strategy need be tried."""
        if self.spreads_bias or (self.harms and not harm_is_the_price):
            return False
        return self.reliance < limit and self.loss <= _FREE_LOSS


class FirstStep(BaseModel):
    """The outcome of the search for relatives, and of changing only embeddings."""

    relatives: list[Relative]
    recovered: list[str]
    trial: Trial | None = None
    suffices: bool = False

    def options_after(self, options: Repairing) -> Repairing:
        """Returns the options for the rest of the repair."""
        strategies = ["embeddings"] if self.suffices else options.strategies
        found = {"relatives": self.relatives, "recovered": self.recovered, "strategies": strategies}
        return options.model_copy(update=found)


def choose(trials: Sequence[Trial]) -> str:
    """Names the strategy with the least cost."""
    ran = [trial for trial in trials if not trial.skipped]
    if not ran:
        raise PlantedError(f"The strategy {trials[0].strategy} cannot run: {trials[0].skipped}. Try distillation.")
    return min(ran, key=lambda trial: trial.cost).strategy
