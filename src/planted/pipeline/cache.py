"""The user's cache, in which the verbs keep what lets them resume. All of it can be made again."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from planted.pipeline.jobs import ANSWERS
from planted.store.files import digest

_RUNS = "runs"


def cache_folder() -> Path:
    return Path(os.environ.get("PLANTED_CACHE") or user_cache_path("planted")).expanduser().absolute()


def verb_results() -> Path:
    """Returns the results folder of the verbs that are run from this working folder. Others can run beside them."""
    return cache_folder() / _RUNS / digest(str(Path.cwd()))


def cached_runs() -> list[Path]:
    return sorted(cache_folder().glob(f"{_RUNS}/*"))


def cached_answers() -> list[Path]:
    return sorted(cache_folder().glob(f"{ANSWERS}/*"))
