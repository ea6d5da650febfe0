"""The data behind the report's gallery, as JSON for templates/gallery.js."""

import base64
import io
from typing import Any

import numpy as np
import pyarrow.compute as pc
from PIL import Image

from planted.metrics.grouping import Rows, grouped
from planted.store.files import Artifact
from planted.store.runs import group_by
from planted.studies.guided import cfmnist
from planted.studies.guided.runs import GuidedRun, is_on_images, trained_lambdas

_MAX_TOKENS = 120  # of a text that is shown
_SHEET_IMAGES = 12  # of each set
_SET_TITLES = {
    "train": "Training",
    "test": "In distribution",
    "test_randomised": "Shortcut randomised",
    "test_foreground": "Foreground only",
    "test_shortcut": "Shortcut only",
}
_WHITE = (255, 255, 255)
_DARK_BLUE = (8, 48, 107)
_MAP_SHADES = 16  # a stored map has absolute values from 0 to 15
_PALETTE = np.linspace(_WHITE, _DARK_BLUE, _MAP_SHADES).astype(np.uint8).tobytes()


def gallery_data(runs: list[GuidedRun[Artifact]]) -> dict[str, Any]:
    """Returns the gallery of one model on one data set and regime.

    It has the `inputs` by their example's id, and the maps of the `settings`. A setting is an objective at one lambda.
    """
    runs_by_setting = group_by(runs, lambda run: (run.objective, _lambda_text(run)))
    settings = [_setting(seed_runs) for seed_runs in runs_by_setting.values()]
    return {"inputs": _inputs(runs[0]), "settings": settings}


def data_sheet(split: Artifact) -> dict[str, str]:
    """Returns a picture of each set's first images, side by side, by the set's title."""
    pictures = {}
    for name, title in _SET_TITLES.items():
        first_images = cfmnist.from_table(split.part(name)).pixels[:_SHEET_IMAGES]
        pictures[title] = _png_url(np.hstack(list(first_images)))
    return pictures


def _lambda_text(run: GuidedRun[Artifact]) -> str:
    """Returns the weights of the run's terms as a menu shows them, or 0 if it has none."""
    values = [f"{value:g}" for value in trained_lambdas(run).values()]
    return ", ".join(values) or "0"


def _inputs(run: GuidedRun[Artifact]) -> dict[int, dict[str, Any]]:
    """Returns each gallery example's label, its kind of cue, and its tokens or its image beside its mask."""
    record = run.evaluation.record
    test_images = cfmnist.from_table(run.split.part("test")) if is_on_images(run) else None
    inputs = {}
    for example in record["gallery"]:
        example_id = example["example_id"]
        entry = {"label": record["labels"][example["label"]], "cue": _cue_kind(example)}
        if test_images is None:
            entry["tokens"] = record["tokens"][str(example_id)][:_MAX_TOKENS]
        else:
            mask = np.where(test_images.masks[example_id, :, :, None], _WHITE, 0).astype(np.uint8)
            entry["image"] = _png_url(np.hstack([test_images.pixels[example_id], mask]))
        inputs[example_id] = entry
    return inputs


def _cue_kind(example: dict[str, Any]) -> str:
    """Returns `canonical` if a gallery example has the cue of its own class, and else `non-canonical` or `unknown`."""
    if example["cue"] is None:
        return "unknown"
    return "canonical" if example["cue"] == example["label"] else "non-canonical"


def _outcome(example: dict[str, Any]) -> str:
    """Returns whether the prediction for a gallery example is right, and if it is not, whether it follows the cue."""
    if example["predicted"] == example["label"]:
        return "right"
    if example["predicted"] == example["cue"]:
        return "wrong, as the cue says"
    return "wrong"


def _setting(runs: list[GuidedRun[Artifact]]) -> dict[str, Any]:
    """Returns the maps of the first of a setting's runs, for the examples on which all of them predict the same."""
    first_run = runs[0]
    labels = first_run.evaluation.record["labels"]
    map_table = first_run.evaluation.table().filter(pc.field("metric") == "map")
    maps_by_example = grouped(map_table.to_pylist(), "example_id")
    galleries = [run.evaluation.record["gallery"] for run in runs]

    shown = []
    for example_in_each_run in zip(*galleries, strict=True):
        predictions = {example["predicted"] for example in example_in_each_run}
        example = example_in_each_run[0]
        map_rows = maps_by_example.get((example["example_id"],))
        if len(predictions) > 1 or not map_rows:
            continue
        entry = {
            "input": example["example_id"],
            "predicted": labels[example["predicted"]],
            "case": _outcome(example),
            "maps": _maps_as_picture(map_rows) if is_on_images(first_run) else _maps_as_lists(map_rows),
        }
        shown.append(entry)
    return {
        "objective": first_run.objective,
        "lambda": _lambda_text(first_run),
        "seeds": len({run.seed for run in runs}),
        "methods": list(dict.fromkeys(map_table["method"].to_pylist())),
        "shown": shown,
    }


def _maps_as_lists(map_rows: Rows) -> list[list[int]]:
    """Returns each method's scores for the tokens that are shown of one text."""
    return [row["map"][:_MAX_TOKENS] for row in map_rows]


def _maps_as_picture(map_rows: Rows) -> str:
    """Returns one picture with each method's absolute scores for an image, side by side."""
    squares = []
    for row in map_rows:
        shades = np.abs(row["map"]).astype(np.uint8)
        squares.append(shades.reshape(cfmnist.SIZE, cfmnist.SIZE))
    return _png_url(np.hstack(squares))


def _png_url(pixels: np.ndarray) -> str:
    """Returns a PNG as a data URL. Pixels without a colour axis are a map's shades, drawn from white to dark blue."""
    image = Image.fromarray(pixels)
    if pixels.ndim == 2:
        image.putpalette(_PALETTE)
    file = io.BytesIO()
    image.save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
