"""A user's function runs again once anything that it read may have changed."""

import json
import subprocess
import sys

import pytest

from planted.pipeline.paths import any_changed

# The watch cannot be taken off a process, so each case has one of its own.
JOB = """
import json, sys
from planted.pipeline.jobs import Job
from planted.pipeline.undeclared import watch

job = Job("explain", "", "results", "table", {}, {}, "", reads=[("function", "mine:method", "")])
watch(job)
import mine
mine.method()
print(json.dumps(job.seen))
"""


def seen_by(code, folder, monkeypatch, top=""):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder / "home"))
    (folder / "mine.py").write_text(f"import os, pathlib, subprocess\n{top}\ndef method():\n    {code}\n")
    return json.loads(subprocess.run([sys.executable, "-B", "-c", JOB], capture_output=True, check=True).stdout)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("place", ["results/words.txt", "home/.cache/words.txt", "lib/site-packages/words.txt"])
def test_a_file_counts_wherever_it_lies(place, tmp_path, monkeypatch):
    write(tmp_path / place, "one")
    seen = seen_by(f"open({place!r}).read()", tmp_path, monkeypatch)
    assert not any_changed(seen)
    write(tmp_path / place, "two")
    assert any_changed(seen)


@pytest.mark.parametrize(
    "code",
    [
        "open('current/words.txt').read()",
        "os.path.exists('current/extra.txt')",
        "list(pathlib.Path('current').glob('*.txt'))",
        "try: open('current/extra.txt')\n    except OSError: pass",
    ],
)
def test_a_link_that_is_pointed_elsewhere_and_a_file_that_appears_count(code, tmp_path, monkeypatch):
    write(tmp_path / "v1" / "words.txt", "one")
    write(tmp_path / "v2" / "words.txt", "two")
    write(tmp_path / "v2" / "extra.txt", "")
    (tmp_path / "current").symlink_to("v1")
    seen = seen_by(code, tmp_path, monkeypatch)
    assert not any_changed(seen)
    (tmp_path / "current").unlink()
    (tmp_path / "current").symlink_to("v2")
    assert any_changed(seen)


@pytest.mark.parametrize(
    ("top", "code", "reusable"),
    [
        ("import numpy", "open('log.txt', 'a').write('called')", True),
        ("", "os.environ.get('MODEL')", False),
        ("", "subprocess.run(['true'])", False),
        ("import sqlite3", "sqlite3.connect('words.db')", False),
        ("import safetensors", "pass", False),
        ("import safetensors\nPLANTED_FILES = []", "pass", True),
    ],
)
def test_what_cannot_be_watched_is_never_reused(top, code, reusable, tmp_path, monkeypatch):
    assert any_changed(seen_by(code, tmp_path, monkeypatch, top)) != reusable
