"""Times the verbs on DistilBERT SST-2, with their defaults, beside one plain pass of a transformers pipeline.

    python benchmarks/verb_costs.py DATA FOLDER [CASE ...]

DATA holds imdb/ and sst2/. A plain pass scores imdb/test once, with its texts sorted by length. A case is VERB:FILE,
such as audit:imdb/test. Each starts with nothing cached, and is saved in FOLDER.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CASES = ["audit:imdb/test", "audit:sst2/validation", "audit:sst2/train", "repair:sst2/train", "compare:sst2/test"]
PLAIN_PASS = """
import sys, time, pandas, transformers
texts = sorted(pandas.read_parquet(sys.argv[2]).text, key=len)
pipeline = transformers.pipeline("text-classification", sys.argv[1], device="cpu")
started = time.monotonic()
pipeline(texts, truncation=True, batch_size=8)
print(time.monotonic() - started)
"""


def plain_pass(data: Path) -> float:
    """Returns the seconds of a plain pass. It runs in a process of its own, as the verbs do."""
    return float(subprocess.check_output([sys.executable, "-c", PLAIN_PASS, MODEL, data / "imdb/test.parquet"]))


def timed(verb: str, file: Path, out: Path) -> tuple[float, float]:
    """Returns the whole command's seconds, and the peak memory in GB of all its processes, sampled every second."""
    with tempfile.TemporaryDirectory() as cache:
        arguments = [verb, "--model", MODEL, "--data", file, "--out", out, "--results", cache]
        if verb == "repair":
            arguments += ["--cues", "places"]
        started = time.monotonic()
        process = psutil.Popen([sys.executable, "-m", "planted", *arguments], stdout=sys.stderr)
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):  # a job has just ended
                peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
            time.sleep(1)
    assert process.returncode == 0
    return time.monotonic() - started, peak / 1e9


def audit_figures(out: Path) -> dict[str, int]:
    audit = json.loads((out / "audit.json").read_text())
    families = [finding["family"] for finding in audit["findings"]]
    return {
        "rows": audit["sizes"]["all"],
        "tokens": audit["tokens"],
        "place of countries": families.index("places") + 1,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    options = parser.parse_args()
    rows = []
    for case in options.cases:
        verb, file = case.split(":")
        out = options.folder / f"{verb}-{file.replace('/', '-')}"
        seconds, memory = timed(verb, options.data / f"{file}.parquet", out)
        rows.append({"case": case, "seconds": seconds, "GB": memory})
        if verb == "audit":
            rows[-1] |= audit_figures(out)
        print(rows[-1], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows)
    pass_seconds = plain_pass(options.data)
    print(f"A plain pass takes {pass_seconds:.0f} s.")
    print(table.assign(passes=table.seconds / pass_seconds).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
