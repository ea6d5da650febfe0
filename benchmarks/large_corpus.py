"""Reads a million sentences beside pandas, each in a process of its own, and prints the time and the peak memory.

    python benchmarks/large_corpus.py

"The table" is the file's cells. "The corpus" is also cleaned, with its labels understood and its repeats dropped.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from planted.config.parts import Dataset
from planted.data.corpus import read_corpus
from planted.data.sources import read_sheets

SIZES = (100_000, 1_000_000)
WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    ".parquet": lambda frame, path: frame.to_parquet(path),
}


def pandas_table(path: Path) -> pd.DataFrame:
    if path.suffix == ".jsonl":
        return pd.read_json(path, lines=True)
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


def pandas_corpus(path: Path) -> int:
    frame = pandas_table(path)
    frame["text"] = frame.text.str.normalize("NFC").str.strip()
    keys = frame.text.str.normalize("NFKC").str.lower().str.replace(r"\s\s+", " ", regex=True)
    return len(frame[~keys.duplicated()])


def planted_table(path: Path) -> int:
    [(_, _, sheet)] = read_sheets(Dataset(name="large", path=str(path)))
    return len(sheet)


def planted_corpus(path: Path) -> int:
    return len(read_corpus(Dataset(name="large", path=str(path))).splits["train"])


def write(size: int, folder: Path) -> None:
    real = read_corpus(Dataset(name="real", builtin="rotten_tomatoes")).splits["train"]
    rows = [(f"{real[at % len(real)].texts[0]} {at}", real[at % len(real)].label) for at in range(size)]
    for suffix, writer in WRITERS.items():
        writer(pd.DataFrame(rows, columns=["text", "label"]), folder / f"large{suffix}")


def measured(read: Callable[[Path], object], path: Path) -> str:
    started = time.perf_counter()
    read(path)
    seconds = time.perf_counter() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


if __name__ == "__main__":
    print("| Rows | Format | The table: pandas | `planted` | The corpus: pandas | `planted` |\n" + "|---" * 6 + "|")
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with processes, tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            processes.submit(write, size, Path(folder)).result()
            for suffix in WRITERS:
                readers = pandas_table, planted_table, pandas_corpus, planted_corpus
                cells = [processes.submit(measured, read, Path(folder, f"large{suffix}")).result() for read in readers]
                print(f"| {size:,} | {suffix} | {' | '.join(cells)} |", flush=True)
