"""Looking a rule's jobs up in the plan, by the wildcards in their outputs' names."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from planted.pipeline import resources
from planted.pipeline.jobs import Job, log_path
from planted.pipeline.plan import Plan


class RuleFiles:
    """The jobs whose outputs follow one pattern. A rule uses the methods as its params and resource functions."""

    def __init__(self, plan: Plan, pattern: str, command: Callable[[Job], str]) -> None:
        self._plan = plan
        self._pattern = pattern
        self._command = command
        self._wildcard_names = set(re.findall(r"{(\w+)}", pattern))
        self.output = Path(plan.results, pattern).as_posix()
        self.log = log_path(Path(plan.results), pattern).as_posix()
        self.gpu = 0 if plan.config.device == "cpu" else 1

    def find(self, wildcards: Any) -> Job | None:
        """Returns the job that these wildcards name, or None if they do not fit the pattern or name no planned job."""
        if set(wildcards.keys()) != self._wildcard_names:
            return None
        return self._plan.jobs.get(self._output_name(wildcards))

    def code(self, wildcards: Any) -> str:
        """Returns the fingerprint of the job's code. Snakemake reruns the job when it changes."""
        return self._job(wildcards).code

    def stage(self, wildcards: Any, input: Any) -> str:
        """Returns the job's shell command, after checking that its rule names all of its inputs.

        Snakemake does not track a param that takes `input`, so moving Python reruns nothing.
        """
        job = self._job(wildcards)
        unnamed = [name for name in job.inputs if job.input(name).as_posix() not in input]
        if unnamed:
            raise LookupError(f"the rule '{job.rule}' does not name the input '{unnamed[0]}'. Add it in rules/.")
        return self._command(job)

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return resources.mem_mb(self._job(wildcards), attempt)

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return resources.runtime(self._job(wildcards), attempt, on_gpu=bool(self.gpu))

    def group(self, wildcards: Any) -> str | None:
        """Returns the name of the cluster allocation that the job shares with other short ones, if it does."""
        return self._job(wildcards).group

    def _output_name(self, wildcards: Any) -> str:
        return self._pattern.format(**dict(wildcards.items()))

    def _job(self, wildcards: Any) -> Job:
        return self._plan.jobs[self._output_name(wildcards)]
