"""Noting what a job reads of the user's beyond its plan, so that a change to any of it still reruns the job."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from importlib.util import cache_from_source, source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from planted.pipeline.jobs import Job
from planted.pipeline.paths import UNTRACKED, Kind, files_of, seen_content
from planted.progress import log
from planted.store.files import write_json
from planted.store.user_code import UserCode, is_local

_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_LIBRARIES_OWN = ("~/.cache", "/etc", "/usr", "/run", "/lib")
_OUTSIDE_EVENTS = {
    "socket.connect": "it uses the network",
    "subprocess.Popen": "it starts a program",
    "os.system": "it starts a program",
    "os.posix_spawn": "it starts a program",
    "os.fork": "it starts a process",
    "sqlite3.connect": "it opens a database",
}


def watch(job: Job) -> None:
    """Starts to watch this process, which runs one job, if that job runs a model or a function of the user's."""
    if all(kind in ("data", "tables") for kind, _, _ in job.reads):
        return
    watcher = Watcher(job)
    if "content" not in job.settings:  # otherwise the function builds a model, and the job knows that model's hash
        for name in watcher.functions:
            watcher.distrust(name, UserCode(name).untracked())
    sys.addaudithook(watcher.on_event)
    stat = os.stat

    @wraps(stat)
    def watched_stat(path: Any, **options: Any) -> os.stat_result:
        watcher.on_event("os.stat", (path,))  # Python has no such event, and it is how code asks if a file exists
        return stat(path, **options)

    for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
        supported.add(watched_stat)
    os.stat = watched_stat


class Watcher:
    """Adds to a job's `seen` what Python opens, lists or looks for.

    While the user's code runs, every path counts, wherever it lies. Otherwise the libraries' own files do not. A path
    is noted as it was spelt, so that a link which is pointed elsewhere shows as a change.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._here, self._busy = job, Path.cwd(), False
        self.functions = [name for kind, name, _ in job.reads if kind == "function"]
        self._packages = {name.partition(":")[0].partition(".")[0] for name in self.functions}
        planned = [file for kind, name, _ in job.reads for file in files_of(kind, name)]
        self._known = {file.absolute() for file in planned}
        for file in planned:
            if file.suffix == ".py" and is_local(file):
                with suppress(
                    OSError
                ):  # Python trusts its bytecode after an edit within a second that keeps the length
                    os.remove(cache_from_source(str(file)))
        places = [
            Path(each).expanduser().absolute() for each in (os.environ.get("HF_HOME", "~/.cache"), *_LIBRARIES_OWN)
        ]
        self._libraries_own = [each for each in places if not self._here.is_relative_to(each)]
        self._libraries_own += [Path(job.results).absolute(), self._here / ".snakemake"]

    def distrust(self, name: str, reason: str | None) -> None:
        """Marks the job's result as one that no later run may reuse."""
        if reason and UNTRACKED not in self._job.seen:
            log.info("%s will run again next time, since %s", name, reason)
            self._add(UNTRACKED, ["untracked", reason])

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Takes one of Python's audit events."""
        if self._busy or not (event in _OUTSIDE_EVENTS or event in ("open", "os.stat", "os.listdir", "os.scandir")):
            return
        with self._not_watching(), suppress(OSError, ValueError, TypeError):
            by_user = _user_code_is_running(self._packages)
            if event in _OUTSIDE_EVENTS:
                self.distrust("your function", _OUTSIDE_EVENTS[event] if by_user else None)
            elif not isinstance(arguments[0], int) and (by_user or event == "open"):
                self._on_path(event, os.fsdecode(arguments[0] or "."), arguments, by_user)

    def _on_path(self, event: str, name: str, arguments: tuple[Any, ...], by_user: bool) -> None:
        is_bytecode = name.endswith(".pyc")
        path = Path(source_from_cache(name) if is_bytecode else name).absolute()
        if event == "open" and not is_bytecode and arguments[2] & (os.O_WRONLY | os.O_TRUNC):
            self._known.add(path)  # what it has written itself is no input
        if path in self._known or str(path).startswith(_NOT_FILES):
            return
        if event in ("os.listdir", "os.scandir"):
            self._note("listing", path)
        elif by_user or (is_local(path) and path.is_file() and not any(map(path.is_relative_to, self._libraries_own))):
            self._note_file(path)

    def _note_file(self, path: Path) -> None:
        """Notes a file. Compiled code reads weights unseen, so a model's config.json stands for its whole folder."""
        beside = path.parent.iterdir() if path.name == "config.json" and path.is_file() else ()
        if any(file.suffix in (".safetensors", ".bin") for file in beside):
            self._note("model", path.parent)
            self._known.update(files_of("model", str(path.parent)))
        elif path.is_file():
            self._note("data", path)
            self._known.add(path)
        else:
            self._note("presence", path)

    def _note(self, kind: Kind, path: Path) -> None:
        name = str(path.relative_to(self._here) if path.is_relative_to(self._here) else path)
        if self._job.seen.get(name, ["presence"])[0] == "presence":  # any other kind says more
            self._add(name, [kind, seen_content(kind, name)])

    def _add(self, name: str, entry: list[str]) -> None:
        """Stores the entry beside the unfinished work too, which is good only while nothing that was seen changes."""
        if self._job.seen.get(name) != entry:
            self._job.seen[name] = entry
            write_json(self._job.scratch / "seen", self._job.seen)

    @contextmanager
    def _not_watching(self) -> Iterator[None]:
        self._busy = True
        try:
            yield
        finally:
            self._busy = False


def _user_code_is_running(packages: set[str]) -> bool:
    """Says whether the present call comes from the user's code, other than by an import or by calling back planted.

    That is code in a local file, or in one of these installed packages.
    """
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        file = frame.f_code.co_filename
        if package in ("planted", "__main__") or file.startswith("<frozen importlib._bootstrap"):
            return False
        if package in packages or (file.endswith(".py") and is_local(Path(file))):
            return True
        frame = frame.f_back
    return False
