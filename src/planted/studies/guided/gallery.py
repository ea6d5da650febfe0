"""The data behind the report's gallery."""

import base64
import io
from typing import Any

import numpy as np
import pyarrow.compute as pc
from PIL import Image

from planted.metrics.grouping import Rows, grouped
from planted.store.files import Artifact
from planted.studies.guided.cfmnist import SIZE, to_pictures

_MAX_TOKENS = 120  # of a text that is shown
# From white, for a score of 0, to dark blue, in as many steps as a map has.
_PALETTE = np.linspace([255, 255, 255], [8, 48, 107], 16).astype(np.uint8).tobytes()


def cell_gallery(runs: Rows) -> dict[str, Any]:
    """The inputs, and each setting's maps from its first seed, for the inputs on which its seeds predict alike."""
    records = [run | {"record": run["evaluation"].record} for run in runs]
    first = records[0]["record"]
    labels, images = first["labels"], "tokens" not in first
    test = to_pictures(runs[0]["split"].part("test")) if images else None
    inputs = {}
    for each in first["gallery"]:
        at = each["example_id"]
        cue = "unknown" if each["cue"] is None else "canonical" if each["cue"] == each["label"] else "non-canonical"
        inputs[at] = {"label": labels[each["label"]], "cue": cue}
        if test:
            inputs[at]["image"] = _png(
                np.hstack([test.pixels[at], np.dstack([255 * test.masks[at].astype(np.uint8)] * 3)])
            )
        else:
            inputs[at]["tokens"] = first["tokens"][str(at)][:_MAX_TOKENS]
    named = [
        run | {"lambda": ", ".join(f"{value:g}" for value in run["record"]["lambdas"].values()) or "0"}
        for run in records
    ]
    settings = [_setting(seeds, labels, images) for seeds in grouped(named, "objective", "lambda").values()]
    return {"inputs": inputs, "settings": settings}


def data_sheet(split: Artifact) -> dict[str, str]:
    """The first images of each set."""
    names = {"train": "Training", "test": "In distribution", "test_randomised": "Shortcut randomised"}
    names |= {"test_foreground": "Foreground only", "test_shortcut": "Shortcut only"}
    return {title: _png(np.hstack(list(to_pictures(split.part(name)).pixels[:12]))) for name, title in names.items()}


def _setting(runs: Rows, labels: list[str], images: bool) -> dict[str, Any]:
    table = runs[0]["evaluation"].table().filter(pc.field("metric") == "map")
    maps = grouped(table.to_pylist(), "example_id")
    shown = []
    for seeds in zip(*(run["record"]["gallery"] for run in runs), strict=True):
        each = seeds[0]
        if len({seed["predicted"] for seed in seeds}) == 1 and (rows := maps.get((each["example_id"],))):
            case = {each["cue"]: "wrong, as the cue says", each["label"]: "right"}.get(each["predicted"], "wrong")
            if images:
                drawn: Any = _png(np.hstack([np.abs(row["map"]).astype(np.uint8).reshape(SIZE, SIZE) for row in rows]))
            else:
                drawn = [row["map"][:_MAX_TOKENS] for row in rows]
            shown.append(
                {"input": each["example_id"], "predicted": labels[each["predicted"]], "case": case, "maps": drawn}
            )
    keys = {"objective": runs[0]["objective"], "lambda": runs[0]["lambda"], "seeds": len({run["seed"] for run in runs})}
    return keys | {"methods": list(dict.fromkeys(table["method"].to_pylist())), "shown": shown}


def _png(pixels: np.ndarray) -> str:
    image, output = Image.fromarray(pixels), io.BytesIO()
    if pixels.ndim == 2:
        image.putpalette(_PALETTE)
    image.save(output, "png")
    return "data:image/png;base64," + base64.b64encode(output.getvalue()).decode()
