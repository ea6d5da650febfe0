"""Starts a stage: `python -P boot.py PLAN OUTPUT LOG THREADS`.

It loads planted from beside this file, so a rule can run in a conda environment that has only the libraries.
"""

import gc
import importlib.util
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

    from planted.pipeline.runner import main

    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
