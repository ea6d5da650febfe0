"""The options of `study: rationales`."""

from typing import Literal

from pydantic import Field

from planted.config.section import Section


class Rationales(Section):
    """The options of `study: rationales`."""

    ALWAYS_HASHED = ("truth", "perturbation")

    truth: Literal["human", "planted"] = Field(
        "human", description="`planted` tests the faithfulness metrics on the `shortcuts`, and needs no rationales."
    )
    share: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Of the words, in a hard rationale. Left out, the training split's mean human share.",
    )
    perturbation: Literal["delete", "mask"] = Field(
        "delete", description="How words are removed. ERASER deletes them. `truth: planted` tries both."
    )
    dds: bool = Field(True, description="Measure DDS too. ERASER's own metrics alone take about a third as long.")
    select_then_predict: bool | None = Field(
        None, description="Also train each model to read only selected words, which are then a faithful rationale."
    )
