"""The view of an attribution table, for a page, a notebook or the terminal."""

import os
from pathlib import Path
from typing import Any

from planted.config.subjects import ModelFacts
from planted.errors import PlantedError
from planted.metrics.grouping import grouped
from planted.report.heat_maps import ExplainedText
from planted.report.templating import render
from planted.report.word_summary import summary_of
from planted.store.files import record_of
from planted.store.outputs import save_page

_MAX_NOTEBOOK_TEXTS = 50
_REQUIRED_COLUMNS = {"example_id", "method", "scores", "offsets", "word_ids", "segment_ids", "text", "target_name"}


class View:
    """The heat maps of an attribution table. A notebook draws them, and `save` writes a page that needs no network."""

    def __init__(self, table: Any) -> None:
        if not _REQUIRED_COLUMNS.issubset(getattr(table, "column_names", ())):
            raise PlantedError("This is no attribution table. Give what planted.explain returns, or its Parquet file.")
        rows_by_text = grouped(table.to_pylist(), "example_id", "text", "text_pair", "target_name")
        self.texts = [ExplainedText(rows) for rows in rows_by_text.values()]
        self.texts.sort(key=lambda text: not text.is_wrong)
        self.summary = summary_of(self.texts)
        self.errors = _on_errors(self.texts)
        self.model = _model_facts(table)

    def _repr_html_(self) -> str:
        """Returns the first texts' heat maps, as HTML for a notebook."""
        shown = self.texts[:_MAX_NOTEBOOK_TEXTS]
        return render("heat.html", view=self, texts=shown, page=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes all heat maps as an HTML page.

        Args:
            path: The file to write. An existing file is replaced only if it is such a page, and unchanged.
        """
        html = render("heat.html", view=self, texts=self.texts, page=True)
        save_page(Path(path).expanduser(), html)


def _on_errors(texts: list[ExplainedText]) -> str | None:
    """Says how many of the labelled texts the model gets wrong, or returns None if none is labelled."""
    labelled = sum(text.label is not None for text in texts)
    wrong = sum(text.is_wrong for text in texts)
    if not labelled:
        return None
    sentence = f"The model is wrong on {wrong:,} of {labelled:,} labelled text(s)."
    return f"{sentence} Those come first." if wrong else sentence


def _model_facts(table: Any) -> ModelFacts | None:
    """Returns what an attribution table's record says of the model, or None if it has no such record."""
    metadata = table.schema.metadata or {}
    if b"planted" not in metadata:
        return None
    facts = record_of(table).get("model")
    return ModelFacts(**facts) if facts else None
