"""Finding the artifacts that no experiment needs."""

import json
import re
from pathlib import Path

from planted.errors import PlantedError
from planted.pipeline.jobs import ANSWERS, PLAN, STATE, log_path
from planted.store.files import FORMAT, digest, remove

# folder: how many levels below it an artifact lies
_DEPTHS = {"downloads": 1, "corpora": 1, "splits": 3, "checkpoints": 4, "verification": 4}
_DEPTHS |= {"attributions": 5, "measurements": 5}
_ARTIFACT = re.compile(r".+-[0-9a-f]{10}(\.parquet)?|\..+\.[0-9a-f]{8}\.tmp")


def named_artifacts(results: Path, strict: bool = True) -> set[str]:
    """What the manifests name. A run that has not finished has no manifest yet, so its plan counts as one."""
    needed = set()
    for file in [*results.glob("reports/*/manifest.json"), *results.glob(PLAN)]:
        try:
            content = json.loads(file.read_bytes())
            if content.get("format", FORMAT) > FORMAT:
                raise ValueError("it is from a later release")
            needed |= (
                set(content["artifacts"])
                if file.name == "manifest.json"
                else {job["output"] for job in content.values()}
            )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            if not strict:
                continue
            raise PlantedError(
                f"Cannot tell from {file} what is needed ({error}), so nothing was removed. Delete that file and run "
                "its experiment again first."
            ) from error
    return needed


def unused(results: Path) -> list[Path]:
    needed = named_artifacts(results)
    found = [path for folder, depth in _DEPTHS.items() for path in results.glob(folder + "/*" * depth)]
    stale = [
        path for path in found if _ARTIFACT.fullmatch(path.name) and path.relative_to(results).as_posix() not in needed
    ]
    resumable = set(map(digest, needed))
    stale += results.glob(f"{ANSWERS}/*")
    return sorted(stale) + [path for path in sorted(results.glob(f"{STATE}/work/*")) if path.name not in resumable]


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def discard(results: Path, artifact: Path) -> None:
    """Removes it with its log, and the folders that this leaves empty."""
    for path in artifact, log_path(results, artifact.relative_to(results).as_posix()):
        remove(path)
        while (path := path.parent) != results and path.is_dir() and not any(path.iterdir()):
            path.rmdir()
