"""Times `planted audit` of DistilBERT SST-2, with its defaults, beside one plain pass of a transformers pipeline.

    python benchmarks/audit_cost.py DATA FOLDER [CASE ...]

DATA holds imdb/ and sst2/. A plain pass scores imdb/test once, with its texts sorted by length. Each audit starts with
no stored answers, and is saved in FOLDER.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CASES = ["imdb/test", "sst2/validation", "sst2/train"]
PLAIN_PASS = """
import sys, time, pandas, transformers
texts = sorted(pandas.read_parquet(sys.argv[2]).text, key=len)
pipeline = transformers.pipeline("text-classification", sys.argv[1], device="cpu")
started = time.monotonic()
pipeline(texts, truncation=True, batch_size=8)
print(time.monotonic() - started)
"""


def plain_pass(data: Path) -> float:
    """Returns the seconds of a plain pass. It runs in a process of its own, as the audits do."""
    return float(subprocess.check_output([sys.executable, "-c", PLAIN_PASS, MODEL, data / "imdb/test.parquet"]))


def timed_audit(file: Path, out: Path) -> tuple[float, float]:
    """Returns the whole command's seconds, and its peak memory in GB."""
    with tempfile.TemporaryDirectory() as cache:
        arguments = ["audit", "--model", MODEL, "--data", file, "--out", out, "--results", cache]
        started = time.monotonic()
        process = subprocess.Popen([sys.executable, "-m", "planted", *arguments], stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    options = parser.parse_args()
    rows = []
    for case in options.cases:
        out = options.folder / case.replace("/", "-")
        seconds, memory = timed_audit(options.data / f"{case}.parquet", out)
        audit = json.loads((out / "audit.json").read_text())
        families = [finding["family"] for finding in audit["findings"]]
        figures = {"rows": audit["sizes"]["all"], "tokens": audit["tokens"], "seconds": seconds, "GB": memory}
        rows.append({"data": case} | figures | {"place of the countries": families.index("places") + 1})
        print(rows[-1], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows)
    pass_seconds = plain_pass(options.data)
    print(f"A plain pass takes {pass_seconds:.0f} s.")
    print(table.assign(passes=table.seconds / pass_seconds).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
