"""Reading labelled images: Fashion-MNIST's idx files, or Parquet as the hub stores images."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from planted.data.decoding import read_bytes
from planted.errors import PlantedError, about

_IDX_IMAGE_MAGIC = bytes([0, 0, 8, 3])  # starts an idx file of bytes in three dimensions
_IDX_IMAGE_HEADER = 16  # bytes
_IDX_LABEL_HEADER = 8


class LabelledImages(NamedTuple):
    """Images as bytes, with the first axis for the images, and the class number of each."""

    pixels: np.ndarray
    labels: np.ndarray

    def take(self, indices: np.ndarray) -> "LabelledImages":
        """Returns the images at these indices."""
        return LabelledImages(self.pixels[indices], self.labels[indices])


def read_images(path: Path, mode: str, size: int) -> list[LabelledImages]:
    """Returns the training images of a file or folder, followed by its test images if it has any.

    `mode` is Pillow's `L` or `RGB`, and `size` is the side of an image in pixels.
    """
    with about(str(path)):
        if path.is_file():
            return [_read_parquet(path, mode, size)]
        if mode == "L":
            train = _read_idx(path, "train", size)
            test = _read_idx(path, "t10k", size)
            if train:
                return [train, test] if test else [train]
        files = [*path.glob("train.parquet"), *path.glob("test.parquet")]
        if not files:
            raise PlantedError("it holds neither idx files nor train.parquet. Give such a folder, or a Parquet file.")
        return [_read_parquet(file, mode, size) for file in files]


def _read_idx(folder: Path, prefix: str, size: int) -> LabelledImages | None:
    """Reads the idx files of grey images and of labels whose names start with `prefix`, or None if either is absent."""
    image_file = next(folder.glob(f"{prefix}-images*"), None)
    label_file = next(folder.glob(f"{prefix}-labels*"), None)
    if image_file is None or label_file is None:
        return None
    image_bytes = read_bytes(image_file)
    label_bytes = read_bytes(label_file)
    image_count = len(label_bytes) - _IDX_LABEL_HEADER
    expected_length = _IDX_IMAGE_HEADER + image_count * size**2
    if not image_bytes.startswith(_IDX_IMAGE_MAGIC) or len(image_bytes) != expected_length:
        raise PlantedError(f"{image_file.name} is not a whole idx file of {size}x{size} images. Download it again.")
    pixels = np.frombuffer(image_bytes, np.uint8)[_IDX_IMAGE_HEADER:]
    labels = np.frombuffer(label_bytes, np.uint8)[_IDX_LABEL_HEADER:]
    return LabelledImages(pixels.reshape(-1, size, size), labels.astype(np.int64))


def _read_parquet(file: Path, mode: str, size: int) -> LabelledImages:
    """Reads a Parquet file with a column of encoded images and a column `label`, in this mode and at this size."""
    try:
        table = pq.ParquetFile(pa.py_buffer(read_bytes(file))).read()
        [image_column] = [field.name for field in table.schema if pa.types.is_struct(field.type)]
        images = []
        for cell in table[image_column].to_pylist():
            image = Image.open(io.BytesIO(cell["bytes"]))
            images.append(np.asarray(image.convert(mode).resize((size, size))))
        labels = np.array(table["label"].to_pylist(), dtype=np.int64)
        return LabelledImages(np.stack(images), labels)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, Image.DecompressionBombError) as error:
        raise PlantedError(
            f"it is no Parquet file of images ({error}). It needs one column with each image's `bytes`, and a column "
            "`label` of class numbers."
        ) from error
