"""All that knows Snakemake: how it is started, and the plan in its terms, for the Snakefile and the rules."""

import os
import re
import shlex
import sys
import uuid
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from planted.config.load import check_config, read_settings
from planted.errors import PlantedError, plain_errors
from planted.pipeline import resources, slurm
from planted.pipeline.gpus import visible_gpus
from planted.pipeline.jobs import PLAN, Job, log_path
from planted.pipeline.locks import lock_results
from planted.pipeline.plan import make_plan
from planted.store.files import digest, write_json

_PACKAGE = Path(__file__).parents[1]
# In a wheel the workflow lies inside the package, and in a clone at the root.
WORKFLOW = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]


def run_snakemake(settings: dict[str, Any], options: list[str]) -> NoReturn:
    """Becomes Snakemake. Cluster jobs read the config again, so they get a copy that later edits do not reach."""
    copy = Path(".snakemake", "planted", digest(settings), "config.json").absolute()
    write_json(copy, settings)
    options = [
        str(WORKFLOW / name)
        if before == "--profile" and not Path(name).exists() and (WORKFLOW / name).is_dir()
        else name
        for before, name in zip(["", *options], options, strict=False)
    ]
    if not any(option.startswith(("--cores", "-c", "--jobs", "-j", "--profile", "--executor")) for option in options):
        options += ["--cores", "all"]
    command = [sys.executable, "-P", "-m", "snakemake", *options, "--snakefile", str(WORKFLOW / "Snakefile")]
    if "--workflow-profile" not in options:
        command += ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    os.execv(sys.executable, [*command, "--configfile", str(copy)])


class Flow:
    """One run of the workflow."""

    def __init__(self, workflow: Any) -> None:
        self._workflow, given = workflow, workflow.config_settings
        with plain_errors():
            # A user's file replaces config.yaml, where Snakemake would merge the two.
            files = list(given.configfiles) or [Path(workflow.basedir, "config.yaml")]
            settings = {key: value for file in files for key, value in read_settings(file).items()}
            self.plan = make_plan(check_config(settings | dict(given.config), str(files[-1])))
        self.config, self.results = self.plan.config, Path(self.plan.results)
        self._patterns: list[Files] = []

    def files(self, pattern: str) -> "Files":
        self._patterns.append(Files(self, pattern))
        return self._patterns[-1]

    def need(self, name: str = "", *, made_by: str) -> Callable[[Any], list[str]]:
        """An input function: a job's inputs `name`, `name-0`, ... that come from one of the rules in `made_by`."""
        rules = made_by.split(" or ")

        def inputs(wildcards: Any) -> list[str]:
            self._executor  # noqa: B018 (Snakemake asks for inputs after it has its settings, and before it uses them)
            return [
                job.input(key).as_posix()
                for files in self._patterns
                if (job := files.find(wildcards))
                for key, path in job.inputs.items()
                if name in ("", key.partition("-")[0]) and self.plan.jobs[path].rule in rules
            ]

        return inputs

    @cached_property
    def _executor(self) -> str | None:
        """Its name. Also sets the two options of Snakemake's that a profile cannot."""
        scheduling, name = self._workflow.scheduling_settings, getattr(self._workflow.executor_plugin, "name", None)
        # Under a rate limit, Snakemake gains a timer for each finished job, and after some hundreds they take a core.
        limit = scheduling and scheduling.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):  # its default, rather than the user's
            scheduling.max_jobs_per_timespan = None
        if name == "slurm":  # so that the next run can tell this one's jobs
            options = self._workflow.executor_settings
            options.jobname_prefix = f"{(options.jobname_prefix or 'planted')[:37]}-{uuid.uuid4().hex[:12]}"
        return name

    def environment(self, wildcards: Any) -> str:
        return self._environment

    @cached_property
    def _environment(self) -> str:
        """The conda environment. On a cluster it must be the same where a job is submitted and where it runs."""
        may_have_gpu = self._executor == "slurm" or "SLURM_JOB_ID" in os.environ or visible_gpus()
        cuda = self.config.device == "cuda" or (self.config.device == "auto" and may_have_gpu)
        return str(Path(self._workflow.basedir, "envs", "cuda.yaml" if cuda else "cpu.yaml"))

    def command(self, job: Job) -> str:
        methods = self._workflow.deployment_settings.deployment_method
        python = "python" if any(method.name == "CONDA" for method in methods) else sys.executable
        boot = _PACKAGE / "pipeline" / "boot.py"
        return shlex.join([python, "-P", str(boot), str(self.results / PLAN), job.path.as_posix()])

    def start(self) -> None:
        """Runs before the first job."""
        with plain_errors():
            cores = self._workflow.resource_settings.cores
            if cores and cores < self.config.threads:
                raise PlantedError(
                    f"'threads' is {self.config.threads}, but --cores is {cores}. Raise --cores or lower 'threads': "
                    "with fewer threads than the config names, the scores would not be reproducible."
                )
            prefix = self._workflow.executor_settings.jobname_prefix if self._executor == "slurm" else None
            try:
                lock_results(self.results)
                slurm.cancel_leftovers(self.results, prefix)
                write_json(self.results / PLAN, {job.path.as_posix(): vars(job) for job in self.plan.jobs.values()})
            except OSError as error:
                raise PlantedError(
                    f"Cannot write to {self.results}: {error.strerror}. Mend that and run again."
                ) from error

    def finish(self) -> bool:
        """Runs after the last job, and says whether the report exists: the user may have named other targets."""
        slurm.marker(self.results).unlink(missing_ok=True)
        if reported := (self.results / f"{self.plan.stamp}.report").exists():
            (self.results / PLAN).unlink()
        return reported


class Files:
    """The jobs whose outputs follow one pattern. The methods are params and resource functions for their rule."""

    def __init__(self, flow: Flow, pattern: str) -> None:
        self._flow, self._pattern, self._wildcards = flow, pattern, set(re.findall(r"{(\w+)}", pattern))
        self.output, self.log = (flow.results / pattern).as_posix(), log_path(flow.results, pattern).as_posix()
        self.gpu = int(flow.config.device != "cpu")

    def find(self, wildcards: Any) -> Job | None:
        return self._flow.plan.jobs.get(self._name(wildcards)) if set(wildcards.keys()) == self._wildcards else None

    def code(self, wildcards: Any) -> str:
        return self._job(wildcards).code

    def stage(self, wildcards: Any, input: Any) -> str:
        """The command. Snakemake does not track a param that takes `input`, so moving Python reruns nothing."""
        job = self._job(wildcards)
        if unnamed := [name for name in job.inputs if job.input(name).as_posix() not in input]:
            raise LookupError(f"the rule '{job.rule}' does not name the input '{unnamed[0]}'. Add it in rules/.")
        return self._flow.command(job)

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return resources.mem_mb(self._job(wildcards), attempt)

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return resources.runtime(self._job(wildcards), attempt, on_gpu=bool(self.gpu))

    def _name(self, wildcards: Any) -> str:
        return self._pattern.format(**dict(wildcards.items()))

    def _job(self, wildcards: Any) -> Job:
        return self._flow.plan.jobs[self._name(wildcards)]
