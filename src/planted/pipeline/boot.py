"""Starts a job: `python -P boot.py PLAN OUTPUT LOG THREADS`. With `--serve`, it starts the process that jobs fork from.

It loads planted from beside this file, so a rule can run in a conda environment that has only the libraries.
"""

import gc
import importlib.util
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    # Importing torch and transformers makes a million lasting objects; the usual threshold would rescan them often.
    gc.set_threshold(200_000)
    spec = importlib.util.spec_from_file_location("planted", Path(__file__).parents[1] / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["planted"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["planted"])

    from planted.pipeline import warm

    if sys.argv[1] == "--serve":
        warm.serve(int(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
    plan, output, log, threads = sys.argv[1:]
    if (status := warm.hand_over(output, log, int(threads))) is None:
        from planted.pipeline.jobs import read_plan
        from planted.pipeline.runner import run

        status = run(read_plan(Path(plan))[output], Path(log), int(threads))
    os._exit(status)  # taking torch apart object by object would cost another second
