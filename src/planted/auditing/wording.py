"""An audit's findings in plain words."""

from collections import Counter
from typing import Any

from planted.config.auditing import FOUND
from planted.metrics.grouping import Rows
from planted.store.files import Record

ANY = "any other"  # in place of a label, for flips that scatter over many


def title(row: dict[str, Any]) -> str:
    side = "" if row["segment"] is None or row["family"] == "one_text" else ("first", "second")[row["segment"]]
    return f"“{row['spelt']}”" + (f" in the {side} text" if side else "")


def does(row: dict[str, Any]) -> str:
    figures = f"{row['effect']:.0%} ({row['low']:.0%} to {row['high']:.0%})"
    if row["keeps"]:
        return f"keeps {figures} of the “{row['label']}” predictions"
    if row["label"] == ANY:
        return f"changes {figures} of the predictions"
    if row["hosts"] == "own":
        return f"carries {figures} of the “{row['label']}” predictions on texts that hold it"
    return (
        f"turns {figures} of the other predictions to “{row['label']}”{' in short texts' * (row['hosts'] == 'short')}"
    )


def summary(findings: Rows, record: Record) -> list[str]:
    """Three sentences: on the cues that ought not to matter, on those found, and on what is left open."""
    relied, options = [row for row in findings if row["status"] == "relies"], record["options"]
    listed, found = ([row for row in relied if (row["family"] == FOUND) == wanted] for wanted in (False, True))
    first = "The model is not shown to rely on any of the listed cues that ought not to matter."
    if listed:
        families = ", ".join(f"{name} ({count})" for name, count in Counter(row["family"] for row in listed).items())
        first = f"The model relies on cues that ought not to matter: {families}; above all {title(listed[0])}, "
        first += f"which {does(listed[0])}, beyond its control."
    second = "No other words were searched for." if options["only"] else "The search confirmed no other word or phrase."
    if found:
        names = ", ".join(map(title, found[:3]))
        second = f"It relies on {len(found)} of the data's own words and phrases, led by {names}, and only you can "
        second += "judge whether it should."
    counts = Counter(row["status"] for row in findings)
    third = (
        f"Of the {len(findings)} cues tested, {counts['clear']} are shown to flip under {100 * options['limit']:g}% "
    )
    return [first, second, third + f"of the predictions, and {counts['undecided']} are undecided."]
