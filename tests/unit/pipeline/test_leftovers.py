"""Cancelling an earlier run's SLURM jobs, against stand-ins for SLURM's commands."""

import os

from planted.pipeline.slurm import cancel_leftovers, marker

SQUEUE = """#!/bin/sh
if [ "$1" = --clusters=far ] && [ ! -e cancelled ]; then printf 'CLUSTER: far\\n7 planted-abc_1\\n8 other\\n'; fi
"""


def test_jobs_on_another_cluster_are_cancelled_there(tmp_path, monkeypatch):
    for name, script in ("squeue", SQUEUE), ("scancel", '#!/bin/sh\necho "$@" >> cancelled\n'):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    cancel_leftovers(tmp_path, "planted-abc", ["near,far"])
    assert not (tmp_path / "cancelled").exists()
    cancel_leftovers(tmp_path, None, [])
    assert (tmp_path / "cancelled").read_text() == "--clusters=far 7\n"
    assert not marker(tmp_path).exists()
