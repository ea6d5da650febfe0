"""cFMNIST: Fashion-MNIST objects on CIFAR backgrounds, with a cue that goes with the label. The details are ours."""

import colorsys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from planted.errors import PlantedError
from planted.studies.guided.image_files import LabelledImages

LABELS = ["T-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot"]
SIZE = 32  # the side of an image, in pixels
OBJECT_SIZE = 28
GREY = 128  # lies behind an object that is shown alone. The objectives hide pixels with black.

_PATCH_SIZE = 4
_OBJECT_THRESHOLD = 20  # an object's pixels are brighter than this
_MAX_HELD_OUT = 2000  # objects, in each of the validation and the test split
_HELD_OUT_DIVISOR = 5  # each of these splits gets a fifth of the backgrounds, and at most a fifth of the objects
_TINT_STRENGTH = 0.6  # the share of a pixel's brightness that the cue's colour filters
_UNTINTED = 0.4  # and the share that it leaves alone

Backgrounds = list[np.ndarray]  # the images of each CIFAR class


class Design(BaseModel):
    """The settings from which the images are composed."""

    regime: str  # the kind of cue: patch, background or colour
    correlation: float  # how often an image has the cue of its own class
    train: int  # the number of training images
    seed: int


class ImageSet(NamedTuple):
    """Composed images, with their rationales and their cues."""

    pixels: np.ndarray  # (image, row, column, channel) bytes
    masks: np.ndarray  # (image, row, column): true on the object
    labels: np.ndarray
    cues: np.ndarray  # the class whose cue each image has


def _class_colours() -> np.ndarray:
    """Returns an RGB colour from 0 to 1 for each class. The hues are evenly spaced, and every other one is darker."""
    colours = []
    for label in range(len(LABELS)):
        brightness = 1 if label % 2 == 0 else 1 - 1 / 3
        colours.append(colorsys.hsv_to_rgb(label / len(LABELS), 1, brightness))
    return np.array(colours)


_CLASS_COLOURS = _class_colours()


def planted_sets(
    fashion: list[LabelledImages], cifar: LabelledImages, design: Design
) -> Iterator[tuple[str, ImageSet]]:
    """Yields each set of images with its name.

    Beside `train`, `validation` and `test`, the last two come `_randomised`, with uniformly random cues. The test split
    also comes as `test_shortcut`, without objects, and as `test_foreground`, with nothing but objects.
    """
    rng = np.random.default_rng(design.seed)
    objects_by_split = _split_objects(fashion, design.train, rng)
    backgrounds_by_split = _split_backgrounds(cifar, rng)
    for split, objects in objects_by_split.items():
        usual_cues = _correlated_cues(objects.labels, design.correlation, rng)
        cues_by_set = {split: usual_cues}
        if split != "train":
            cues_by_set[f"{split}_randomised"] = rng.integers(len(LABELS), size=len(objects.labels))
        if split == "test":
            cues_by_set["test_shortcut"] = usual_cues
            cues_by_set["test_foreground"] = usual_cues
        for name, cues in cues_by_set.items():
            shown_objects = np.zeros_like(objects.pixels) if name == "test_shortcut" else objects.pixels
            regime = None if name == "test_foreground" else design.regime
            pixels, masks = compose(shown_objects, cues, backgrounds_by_split[split], regime, rng)
            yield name, ImageSet(pixels, masks, objects.labels, cues)


def _correlated_cues(labels: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Draws a class for each label: that label at the rate `correlation`, and otherwise any other."""
    shifts = rng.integers(1, len(LABELS), size=len(labels))
    other_classes = (labels + shifts) % len(LABELS)
    is_canonical = rng.random(len(labels)) < correlation
    return np.where(is_canonical, labels, other_classes)


def compose(
    objects: np.ndarray, cues: np.ndarray, backgrounds: Backgrounds, regime: str | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Puts each grey object on a background, adds its cue, and returns the images' pixels and the objects' masks.

    With no regime, the objects lie on plain grey and have no cue.
    """
    side_margin = (SIZE - OBJECT_SIZE) // 2
    # The free rows at the top are for the patch.
    padded_objects = np.pad(objects, ((0, 0), (_PATCH_SIZE, 0), (side_margin, side_margin)))
    masks = padded_objects > _OBJECT_THRESHOLD

    background_classes = cues if regime == "background" else rng.integers(len(backgrounds), size=len(cues))
    drawn_backgrounds = []
    for background_class in background_classes:
        candidates = backgrounds[background_class]
        drawn_backgrounds.append(candidates[rng.integers(len(candidates))])
    behind = np.stack(drawn_backgrounds)
    if regime is None:
        behind = np.full_like(behind, GREY)
    pixels = np.where(masks[..., None], padded_objects[..., None], behind)

    if regime == "patch":
        left_edges = rng.integers(SIZE - _PATCH_SIZE + 1, size=len(cues))
        for image, cue, left in zip(pixels, cues, left_edges, strict=True):
            image[:_PATCH_SIZE, left : left + _PATCH_SIZE] = 255 * _CLASS_COLOURS[cue]
    elif regime == "colour":
        tints = _UNTINTED + _TINT_STRENGTH * _CLASS_COLOURS[cues, None, None]
        pixels = (pixels * tints.astype(np.float32)).astype(np.uint8)
    return pixels, masks


def _split_objects(
    sources: list[LabelledImages], train_size: int, rng: np.random.Generator
) -> dict[str, LabelledImages]:
    """Draws train, validation and test objects from Fashion-MNIST's training images and, if given, its test images."""
    for images in sources:
        if set(images.labels.tolist()) != set(range(len(LABELS))):
            raise PlantedError("'objects' must have images of each of the classes 0 to 9. Give Fashion-MNIST.")
    training_images = sources[0]
    held_out = min(_MAX_HELD_OUT, len(training_images.labels) // _HELD_OUT_DIVISOR)
    order = rng.permutation(len(training_images.labels))
    validation = training_images.take(order[:held_out])
    unused = order[held_out:]

    if len(sources) > 1:
        test_images = sources[1]
        test_order = rng.permutation(len(test_images.labels))
        test = test_images.take(test_order[:_MAX_HELD_OUT])
    else:
        test = training_images.take(unused[:held_out])
        unused = unused[held_out:]
    return {"train": training_images.take(unused[:train_size]), "validation": validation, "test": test}


def _split_backgrounds(images: LabelledImages, rng: np.random.Generator) -> dict[str, Backgrounds]:
    """Shares out each class's distinct images among the three splits, so that no background is in two of them."""
    splits: dict[str, Backgrounds] = {"test": [], "validation": [], "train": []}
    for label in range(len(LABELS)):
        distinct = np.unique(images.pixels[images.labels == label], axis=0)
        held_out = len(distinct) // _HELD_OUT_DIVISOR
        if held_out == 0:
            raise PlantedError("'backgrounds' needs five or more images of each of the classes 0 to 9. Give CIFAR-10.")
        test, validation, train = np.split(rng.permutation(distinct), [held_out, 2 * held_out])
        splits["test"].append(test)
        splits["validation"].append(validation)
        splits["train"].append(train)
    return splits


def to_table(images: ImageSet) -> pa.Table:
    """Returns the images in their stored form, with the raw bytes of each image and mask in a cell."""
    columns = {
        "pixels": [image.tobytes() for image in images.pixels],
        "mask": [mask.tobytes() for mask in images.masks],
        "label": images.labels,
        "cue": images.cues,
    }
    return pa.table(columns)


def from_table(table: pa.Table) -> ImageSet:
    """Reads what `to_table` wrote."""
    pixels = np.frombuffer(b"".join(table["pixels"].to_pylist()), np.uint8)
    masks = np.frombuffer(b"".join(table["mask"].to_pylist()), np.uint8)
    return ImageSet(
        pixels=pixels.reshape(-1, SIZE, SIZE, 3),
        masks=masks.reshape(-1, SIZE, SIZE) > 0,
        labels=table["label"].to_numpy(),
        cues=table["cue"].to_numpy(),
    )
