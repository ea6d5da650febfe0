"""The machine's GPUs, found without torch."""

import os
import re
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES would name them. A card that is split with MIG counts as its parts."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        named = [device.strip() for device in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
        return list(takewhile(re.compile(r"\d+|(GPU|MIG)-.+").fullmatch, named))  # as CUDA, which stops at any other
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    cards = [re.findall(r"UUID: ([^)]+)\)", card) for card in re.split(r"(?m)^GPU ", listing)[1:]]
    if any(len(card) > 1 for card in cards):
        return [device for card in cards for device in card[1:] or card]
    return [str(index) for index in range(len(cards))]


def has_gpu() -> bool:
    """Also a card whose driver is too broken to list it."""
    return bool(visible_gpus()) or ("CUDA_VISIBLE_DEVICES" not in os.environ and any(Path("/dev").glob("nvidia[0-9]*")))
