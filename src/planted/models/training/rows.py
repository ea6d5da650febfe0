"""Training a few word embeddings of a model that is otherwise frozen. A text without those words keeps its output."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from planted.models.batcher import run_packed
from planted.models.encoding import Example
from planted.models.precision import free_backward_weights
from planted.models.subjects.classifier import Classifier

Loss = Callable[[Tensor, Sequence[Example]], Tensor]  # from some examples' logits to the sum of their losses

_BACKWARD_MEMORY = 4  # forward passes
_WARMUP_STEPS = 5


class TrainedRows:
    """Vectors that stand in for some rows of a frozen model's embeddings. Several tokens may share one."""

    def __init__(self, model: Classifier, vector_of_token: Mapping[int, int], vectors: Tensor) -> None:
        """`vector_of_token` maps a token's id to its row in `vectors`, which has their starting values."""
        self._model = model
        self.vectors = nn.Parameter(vectors.detach().clone())
        self._rows = torch.full((model.embeddings.num_embeddings,), -1, device=model.device)
        self._rows[list(vector_of_token)] = torch.tensor(list(vector_of_token.values()), device=model.device)

    def logits(self, examples: Sequence[Example]) -> Tensor:
        """Returns the model's logits with the vectors in place of their tokens' embeddings."""
        batch = self._model.collate(examples)
        rows = self._rows[batch.ids]
        scaled_vectors = self.vectors * getattr(self._model.embeddings, "embed_scale", 1)
        trained = nn.functional.embedding(rows.clamp(min=0), scaled_vectors)
        embeds = torch.where(rows[..., None] >= 0, trained, self._model.embeddings(batch.ids))
        return self._model.logits(embeds, batch)

    def fit(self, batch_at: Callable[[int], Sequence[Example]], loss: Loss, steps: int, rate: float) -> None:
        """Trains the vectors by Adam on `batch_at(step)`. The rate is in units of the embeddings' spread."""
        other_rows = self._model.embeddings.weight[self._rows < 0]  # a new token's row is random until it is stored
        optimiser = self._optimiser(rate * float(other_rows.std()))
        peak_rates = [group["lr"] for group in optimiser.param_groups]
        self._model.eval()
        for step in range(steps):
            decay = (1 + math.cos(math.pi * step / steps)) / 2
            for group, peak_rate in zip(optimiser.param_groups, peak_rates, strict=True):
                group["lr"] = peak_rate * decay * min((step + 1) / _WARMUP_STEPS, 1)
            self._add_gradient(batch_at(step), loss)
            optimiser.step()
            optimiser.zero_grad()
            self._after_step()
        free_backward_weights(self._model)

    def _optimiser(self, peak_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam([self.vectors], peak_rate)

    def _after_step(self) -> None:
        """Lets a subclass constrain the vectors."""

    def _add_gradient(self, examples: Sequence[Example], loss: Loss) -> None:
        """Adds the gradient of the examples' mean loss, in parts of like length that fit the memory."""

        def run(indices: np.ndarray) -> None:
            part = [examples[index] for index in indices]
            with torch.enable_grad():
                (loss(self.logits(part), part) / len(examples)).backward()

        run_packed(self._model, [_BACKWARD_MEMORY * len(example) for example in examples], run)

    @torch.no_grad()
    def store(self) -> None:
        """Writes the vectors into the model's own embeddings."""
        is_trained = self._rows >= 0
        self._model.embeddings.weight[is_trained] = self.vectors[self._rows[is_trained]]
