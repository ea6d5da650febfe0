"""A batch of tokenised examples, as tensors."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Examples padded on the right. Each tensor is (example, token)."""

    ids: Tensor
    type_ids: Tensor
    special: Tensor  # True at special tokens and at padding
    mask: Tensor  # False at padding
    pad: int  # the id that pads

    def rows(self, indices: np.ndarray, width: int | None = None) -> "Batch":
        """Returns a batch of the rows with these indices, which may repeat, cut to their first `width` tokens."""
        rows = torch.from_numpy(indices).to(self.ids.device, non_blocking=self.ids.is_cuda)
        return Batch(
            ids=self.ids[rows, :width],
            type_ids=self.type_ids[rows, :width],
            special=self.special[rows, :width],
            mask=self.mask[rows, :width],
            pad=self.pad,
        )


def kept_first(keep: Tensor) -> Tensor:
    """Returns each row's positions, in order, but with those where `keep` is True before the others."""
    return torch.argsort((~keep).byte(), dim=1, stable=True)


def erase(batch: Batch, keep: Tensor) -> Batch:
    """Deletes the tokens where `keep` is False, and closes the gaps.

    A text of which nothing is left, not even a special token, keeps one position that holds the padding id.
    """
    keep = keep & batch.mask
    is_empty = ~keep.any(dim=1, keepdim=True)
    width = max(int(keep.sum(dim=1).max()), 1)
    positions = kept_first(keep)[:, :width]
    mask = keep.gather(1, positions)
    mask[:, :1] |= is_empty
    return Batch(
        ids=batch.ids.gather(1, positions).masked_fill(is_empty, batch.pad),
        type_ids=batch.type_ids.gather(1, positions),
        special=batch.special.gather(1, positions) | ~mask,
        mask=mask,
        pad=batch.pad,
    )
