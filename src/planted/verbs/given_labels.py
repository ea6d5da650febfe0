"""Adds the labels of a user's table to its attribution table, in the model's terms."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from planted.data.labels import below_chance, matched
from planted.models.subjects.subject import Subject
from planted.progress import log


def matching_for(names: Sequence[str | None], subject: Subject, given: Mapping[str, str]) -> dict[str, int]:
    """Returns the index of the model's class for each of the data's labels, or nothing if they do not match."""
    theirs = sorted({name for name in names if name is not None})
    if not theirs or subject.problem != "classes":
        return {}
    matching, way = matched(theirs, subject.labels, given)
    if matching is None:
        advice = f"Say which is which, as in --labels {theirs[0]}={subject.labels[0]}."
        log.warning("left out the data's labels, which are not the model's. %s", advice)
        return {}
    if way == "number" and not given:
        log.warning("matched the data's labels by number: %s is taken for %s", theirs[0], subject.labels[matching[0]])
    return dict(zip(theirs, matching, strict=True))


def with_labels(table: pa.Table, names: Sequence[str | None], subject: Subject, given: Mapping[str, str]) -> pa.Table:
    """Fills in `label` and `label_name`. `names` has the data's label for each text, or None where it has none."""
    matching = matching_for(names, subject, given)
    if not matching:
        return table
    labels = [matching.get(names[number] or "") for number in table["example_id"].to_pylist()]
    pairs = {}
    for number, label, predicted in zip(
        table["example_id"].to_pylist(), labels, table["predicted"].to_pylist(), strict=True
    ):
        if label is not None:
            pairs[number] = (label, predicted)
    if not given and below_chance([pair[0] for pair in pairs.values()], [pair[1] for pair in pairs.values()]):
        log.warning(
            "left out the data's labels: the model agrees with them far less often than chance, so they may be "
            "swapped. If they are right, say so with --labels."
        )
        return table
    label_names = [None if label is None else subject.labels[label] for label in labels]
    for name, values in ("label", labels), ("label_name", label_names):
        field = table.schema.field(name)
        table = table.set_column(table.schema.get_field_index(name), field, pa.array(values, field.type))
    return table
