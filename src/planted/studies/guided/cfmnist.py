"""cFMNIST: Fashion-MNIST objects on CIFAR backgrounds, with a cue that goes with the label. The details are ours."""

import colorsys
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from planted.errors import PlantedError
from planted.studies.guided.image_files import Images, Pictures

LABELS = ["T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]
SIZE, PATCH = 32, 4
GREY = 128  # behind a lone foreground. The objectives hide pixels with black.
_THRESHOLD = 20  # an object's pixels are brighter than this
_HELD_OUT = 2000
_COLOURS = np.array([colorsys.hsv_to_rgb(label / len(LABELS), 1, 1 - label % 2 / 3) for label in range(len(LABELS))])


class Design(BaseModel):
    regime: str
    correlation: float
    train: int  # images
    seed: int


def planted_sets(fashion: list[Images], cifar: Images, design: Design) -> Iterator[tuple[str, Pictures]]:
    rng = np.random.default_rng(design.seed)
    objects, backgrounds = _split_objects(fashion, design.train, rng), _split_backgrounds(cifar, rng)
    for split, (greys, labels) in objects.items():
        others = (labels + rng.integers(1, len(LABELS), len(labels))) % len(LABELS)
        cues = {split: np.where(rng.random(len(labels)) < design.correlation, labels, others)}
        if split != "train":
            cues[f"{split}_randomised"] = rng.integers(len(LABELS), size=len(labels))
        if split == "test":
            cues["test_shortcut"] = cues["test_foreground"] = cues["test"]
        for name, drawn in cues.items():
            shown = np.zeros_like(greys) if name == "test_shortcut" else greys
            regime = None if name == "test_foreground" else design.regime
            pixels, masks = compose(shown, drawn, backgrounds[split], regime, rng)
            yield name, Pictures(pixels, masks, labels, drawn)


def compose(
    greys: np.ndarray, cues: np.ndarray, backgrounds: list[np.ndarray], regime: str | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels and masks. `backgrounds` has each class's images. With no regime there is neither cue nor background."""
    canvas = np.pad(greys, ((0, 0), (PATCH, 0), (2, 2)))  # the free rows at the top are for the patch
    masks = canvas > _THRESHOLD
    kinds = cues if regime == "background" else rng.integers(len(backgrounds), size=len(cues))
    behind = np.stack([backgrounds[kind][rng.integers(len(backgrounds[kind]))] for kind in kinds])
    pixels = np.where(masks[..., None], canvas[..., None], behind if regime else np.full_like(behind, GREY))
    if regime == "patch":
        for image, cue, left in zip(pixels, cues, rng.integers(SIZE - PATCH + 1, size=len(cues)), strict=True):
            image[:PATCH, left : left + PATCH] = 255 * _COLOURS[cue]
    if regime == "colour":
        pixels = (pixels * (0.4 + 0.6 * _COLOURS[cues, None, None]).astype(np.float32)).astype(np.uint8)
    return pixels, masks


def _split_objects(parts: list[Images], train: int, rng: np.random.Generator) -> dict[str, Images]:
    pixels, labels = parts[0]
    if any(set(kinds.tolist()) != set(range(len(LABELS))) for _, kinds in parts):
        raise PlantedError("'objects' must have images of each of the classes 0 to 9. Give Fashion-MNIST.")
    size = min(_HELD_OUT, len(labels) // 5)
    validation, test, rest = np.split(rng.permutation(len(labels)), [size, size * (2 - len(parts[1:]))])
    splits = {"train": rest[:train], "validation": validation, "test": test}
    found = {name: (pixels[rows], labels[rows]) for name, rows in splits.items()}
    for pixels, labels in parts[1:]:
        rows = rng.permutation(len(labels))[:_HELD_OUT]
        found["test"] = pixels[rows], labels[rows]
    return found


def _split_backgrounds(images: Images, rng: np.random.Generator) -> dict[str, list[np.ndarray]]:
    """No background is in two splits."""
    pixels, labels = images
    classes = [rng.permutation(np.unique(pixels[labels == label], axis=0)) for label in range(len(LABELS))]
    if min(map(len, classes)) < 5:
        raise PlantedError("'backgrounds' needs five or more images of each of the classes 0 to 9. Give CIFAR-10.")
    parts = [np.split(pool, [len(pool) // 5, 2 * (len(pool) // 5)]) for pool in classes]
    return {name: [pool[at] for pool in parts] for at, name in enumerate(("test", "validation", "train"))}


def to_table(pictures: Pictures) -> pa.Table:
    columns = {
        "pixels": [image.tobytes() for image in pictures.pixels],
        "mask": [each.tobytes() for each in pictures.masks],
    }
    return pa.table(columns | {"label": pictures.labels, "cue": pictures.cues})


def to_pictures(table: pa.Table) -> Pictures:
    pixels, masks = (np.frombuffer(b"".join(table[column].to_pylist()), np.uint8) for column in ("pixels", "mask"))
    shaped = pixels.reshape(-1, SIZE, SIZE, 3), masks.reshape(-1, SIZE, SIZE) > 0
    return Pictures(*shaped, table["label"].to_numpy(), table["cue"].to_numpy())
