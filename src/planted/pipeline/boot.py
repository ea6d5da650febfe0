"""Starts a job: `python -P boot.py PLAN OUTPUT LOG THREADS`. With `--serve`, it starts the process that jobs fork from.

It loads planted from beside this file, so a rule can run in a conda environment that has only the libraries.
"""

import gc
import importlib.util
import os
import sys
from pathlib import Path

# Importing torch and transformers makes a million lasting objects; the usual threshold would rescan them often.
_GC_THRESHOLD = 200_000


def _import_planted() -> None:
    """Imports the package that holds this file, whether or not it is installed."""
    spec = importlib.util.spec_from_file_location("planted", Path(__file__).parents[1] / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["planted"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["planted"])


def _main(arguments: list[str]) -> int:
    """Has the fork server run the job, or else runs it here, and returns its exit status."""
    from planted.pipeline import warm

    if arguments[0] == "--serve":
        _, descriptor, plan, threads = arguments
        warm.serve(int(descriptor), Path(plan), int(threads))

    plan, output, log, threads = arguments
    status = warm.hand_over(output, log, int(threads))
    if status is not None:
        return status

    from planted.pipeline.jobs import read_plan
    from planted.pipeline.runner import run

    job = read_plan(Path(plan))[output]
    return run(job, Path(log), int(threads))


if __name__ == "__main__":
    gc.set_threshold(_GC_THRESHOLD)
    _import_planted()
    os._exit(_main(sys.argv[1:]))  # taking torch apart object by object would cost another second
