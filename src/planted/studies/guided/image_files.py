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

Images = tuple[np.ndarray, np.ndarray]  # pixels, and labels


class Pictures(NamedTuple):
    pixels: np.ndarray  # (image, row, column, channel) bytes
    masks: np.ndarray  # (image, row, column): the foreground
    labels: np.ndarray
    cues: np.ndarray  # the class whose cue the image has


def read_images(path: Path, mode: str, size: int) -> list[Images]:
    """The training images, and the test images if the source has them. `mode` is Pillow's `L` or `RGB`."""
    with about(str(path)):
        parts = [_idx(path, part, size) for part in ("train", "t10k") if path.is_dir() and mode == "L"]
        if parts and parts[0]:
            return [images for images in parts if images]
        files = (
            [path] if path.is_file() else [file for name in ("train", "test") for file in path.glob(f"{name}.parquet")]
        )
        if not files:
            raise PlantedError("it holds neither idx files nor train.parquet. Give such a folder, or a Parquet file.")
        return [_parquet(file, mode, size) for file in files]


def _idx(folder: Path, part: str, size: int) -> Images | None:
    files = [next(folder.glob(f"{part}-{kind}*"), None) for kind in ("images", "labels")]
    if not (files[0] and files[1]):
        return None
    pixels, labels = (np.frombuffer(read_bytes(file), np.uint8) for file in files if file)
    if pixels[:4].tolist() != [0, 0, 8, 3] or len(pixels) - 16 != (len(labels) - 8) * size**2:
        raise PlantedError(f"{files[0].name} is not a whole idx file of {size}x{size} images. Download it again.")
    return pixels[16:].reshape(-1, size, size), labels[8:].astype(np.int64)


def _parquet(file: Path, mode: str, size: int) -> Images:
    try:
        table = pq.ParquetFile(pa.py_buffer(read_bytes(file))).read()
        [column] = [field.name for field in table.schema if pa.types.is_struct(field.type)]
        cells = table[column].to_pylist()
        pixels = [
            np.asarray(Image.open(io.BytesIO(cell["bytes"])).convert(mode).resize((size, size))) for cell in cells
        ]
        return np.stack(pixels), np.array(table["label"].to_pylist(), dtype=np.int64)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError, Image.DecompressionBombError) as error:
        raise PlantedError(
            f"it is no Parquet file of images ({error}). It needs one column with each image's `bytes`, and a column "
            "`label` of class numbers."
        ) from error
