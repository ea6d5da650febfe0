"""Converting what release 790311b stored to today's names. No other module knows an old name.

That release hashed a user's own method in a way that depended on the version of Python. So the tables made with such a
method, and the tables made from those, have other names today. Corpora and checkpoints have kept theirs.

Each such table that an experiment's manifest still names is copied to its new name, with its record brought up to date.
The experiment's next manifest names the copy, so this happens once, and `planted clean` then removes the original.
"""

import ast
import json
import os
from pathlib import Path
from typing import Any

from planted.errors import PlantedError
from planted.pipeline.clean import named_artifacts
from planted.pipeline.jobs import Job
from planted.pipeline.naming import name_hash
from planted.pipeline.plan import Plan
from planted.progress import log
from planted.store.files import digest, read_table, record_of, write_table
from planted.store.user_code import UserCode


def migrate(plan: Plan) -> dict[str, str]:
    """Converts the plan's tables that are stored under an old name, and returns the new name of each by its old one."""
    new_names = {}
    for new_name, old_name in _old_names(plan).items():
        job = plan.jobs[new_name]
        original = Path(plan.results, old_name)
        if job.path.exists() or not original.exists():
            continue
        try:
            _convert(original, job)
        except (PlantedError, OSError) as error:
            log.warning("Warning: %s cannot be converted, so it will be made again (%s)", original, error)
            continue
        new_names[old_name] = new_name
    return new_names


def _old_names(plan: Plan) -> dict[str, str]:
    """Returns the old names under which manifests list tables of this plan, by their new names."""
    fingerprints = _old_fingerprints(plan)
    if not fingerprints:
        return {}
    listed = named_artifacts(Path(plan.results), strict=False)
    old_names: dict[str, str] = {}
    for job in plan.jobs.values():  # a job comes after those that make its inputs
        if not job.output.endswith(".parquet"):
            continue
        old_inputs = {key: old_names.get(name, name) for key, name in job.inputs.items()}
        new_hash = name_hash(job.settings, job.inputs)
        # Release cef30ff kept the old names, and made tables with new fingerprints from them.
        for settings in _replace_strings(job.settings, fingerprints), job.settings:
            candidate = job.output.replace(new_hash, name_hash(settings, old_inputs))
            if candidate != job.output and candidate in listed:
                old_names[job.output] = candidate
                break
    return old_names


def _old_fingerprints(plan: Plan) -> dict[str, str]:
    """Returns the old fingerprint of each of the user's functions in the plan, by its new one."""
    fingerprints = {}
    for job in plan.jobs.values():
        for read in job.reads:
            if read.kind == "function" and read.content not in fingerprints:
                code = UserCode(read.name)
                # The old fingerprint covered no files, so it cannot show that a table made with some is current.
                fingerprints[read.content] = read.content if code.files else _old_fingerprint(code)
    return fingerprints


def _old_fingerprint(code: UserCode) -> str:
    """Returns the hash that release 790311b gave a user's function, under this version of Python."""
    (own_module, own_statements), *imported = code.statements.items()
    hashes = {own_module: digest([ast.unparse(statement) for statement in own_statements])}
    for module, statements in imported:
        hashes[module] = digest(ast.unparse(ast.Module(statements, [])))
    return digest(hashes)


def _replace_strings(settings: dict[str, Any], replacements: dict[str, str]) -> dict[str, Any]:
    """Returns the settings with these strings replaced, however deep they lie."""
    as_json = json.dumps(settings)
    for before, after in replacements.items():
        as_json = as_json.replace(f'"{before}"', f'"{after}"')
    return json.loads(as_json)


def _convert(original: Path, job: Job) -> None:
    """Copies a table to the job's output, with the job's settings and inputs in its record.

    The copy keeps the original's date, which Snakemake compares, and its record of the code that made it.
    """
    table = read_table(original)
    record = record_of(table) | {"settings": job.settings, "inputs": job.inputs}
    write_table(job.path, table, record)
    status = original.stat()
    os.utime(job.path, ns=(status.st_atime_ns, status.st_mtime_ns))
