"""Finding the machine's GPUs without importing torch."""

import os
import re
import shutil
import subprocess
from pathlib import Path

_DEVICE_NAME = re.compile(r"\d+|(GPU|MIG)-.+")
_CARD_HEADING = re.compile(r"^GPU ", re.MULTILINE)
_UUID = re.compile(r"UUID: ([^)]+)\)")


def visible_gpus() -> list[str]:
    """Returns the GPUs as CUDA_VISIBLE_DEVICES would name them. A card that is split with MIG counts as its parts."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return _named_devices(os.environ["CUDA_VISIBLE_DEVICES"])
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return _listed_devices(listing)


def has_gpu() -> bool:
    """Says whether the machine has a GPU, even one whose driver is too broken to list it."""
    if visible_gpus():
        return True
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return False
    return any(Path("/dev").glob("nvidia[0-9]*"))


def _named_devices(variable: str) -> list[str]:
    """Reads the value of CUDA_VISIBLE_DEVICES as CUDA does, which stops at the first entry that names no device."""
    devices = []
    for entry in variable.split(","):
        name = entry.strip()
        if not _DEVICE_NAME.fullmatch(name):
            break
        devices.append(name)
    return devices


def _listed_devices(listing: str) -> list[str]:
    """Reads the output of `nvidia-smi -L`. Returns the cards' indices, or UUIDs if any card is split with MIG."""
    cards = _CARD_HEADING.split(listing)[1:]
    devices = []
    any_is_split = False
    for card in cards:
        uuids = _UUID.findall(card)  # the card's, and then those of its MIG parts
        if len(uuids) > 1:
            any_is_split = True
            devices += uuids[1:]
        else:
            devices += uuids
    if any_is_split:
        return devices
    return [str(index) for index in range(len(cards))]
