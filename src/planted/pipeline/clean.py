"""Finding and removing the artifacts that no experiment needs."""

import json
import re
from pathlib import Path

from planted.errors import PlantedError
from planted.pipeline.jobs import ANSWERS, PLAN, STATE, log_path
from planted.store.files import FORMAT, digest, remove

# How many levels below each folder an artifact lies.
_DEPTHS = {
    "downloads": 1,
    "corpora": 1,
    "splits": 3,
    "checkpoints": 4,
    "verification": 4,
    "attributions": 5,
    "measurements": 5,
}
_ARTIFACT_NAME = re.compile(r".+-[0-9a-f]{10}(\.parquet)?")
_TEMPORARY_NAME = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")


def named_artifacts(results: Path, strict: bool = True) -> set[str]:
    """Returns the artifacts that the manifests name. An unfinished run has no manifest yet, so its plan counts as one.

    A file that cannot be understood is an error if `strict` is set, and is passed over otherwise.
    """
    names = set()
    for file in [*results.glob("reports/*/manifest.json"), *results.glob(PLAN)]:
        try:
            names |= _artifacts_in(file)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            if strict:
                raise PlantedError(
                    f"Cannot tell from {file} what is needed ({error}), so nothing was removed. Delete that file and "
                    "run its experiment again first."
                ) from error
    return names


def _artifacts_in(file: Path) -> set[str]:
    """Returns the artifacts that one manifest or stored plan names."""
    content = json.loads(file.read_bytes())
    if content.get("format", FORMAT) > FORMAT:
        raise ValueError("it is from a later release")
    if file.name == "manifest.json":
        return set(content["artifacts"])
    return {job["output"] for job in content.values()}


def unused(results: Path) -> list[Path]:
    """Returns what can go: the artifacts and unfinished work that no experiment names, and the audits' answers."""
    needed = named_artifacts(results)
    removable = list(results.glob(f"{ANSWERS}/*"))
    for folder, depth in _DEPTHS.items():
        for path in results.glob(folder + "/*" * depth):
            is_ours = _ARTIFACT_NAME.fullmatch(path.name) or _TEMPORARY_NAME.fullmatch(path.name)
            if is_ours and path.relative_to(results).as_posix() not in needed:
                removable.append(path)
    removable.sort()

    resumable = {digest(name) for name in needed}
    for scratch in sorted(results.glob(f"{STATE}/work/*")):
        if scratch.name not in resumable:
            removable.append(scratch)
    return removable


def size(path: Path) -> int:
    """Returns the bytes of a file, or of all files under a folder."""
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def discard(results: Path, artifact: Path) -> None:
    """Removes an artifact with its log, and the folders that this leaves empty."""
    log_file = log_path(results, artifact.relative_to(results).as_posix())
    for path in artifact, log_file:
        remove(path)
        folder = path.parent
        while folder != results and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
            folder = folder.parent
