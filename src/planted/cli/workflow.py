"""What the Snakefile and the rules need: the plan, in Snakemake's terms."""

import importlib
import os
import shlex
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from planted.cli import resources, slurm
from planted.cli.gpus import visible_gpus
from planted.cli.locks import lock_results
from planted.cli.terminal import plain_errors, print_outcome
from planted.config.load import check_config, read_settings
from planted.config.schema import Audit, Config
from planted.errors import PlantedError
from planted.store.files import write_json
from planted.store.jobs import PLAN, Job, log_path
from planted.studies.plan import Plan


def make_plan(config: Config | Audit) -> Plan:
    plan = Plan(config)
    importlib.import_module(f"planted.studies.{config.study}.plan").add_jobs(plan, config)
    return plan


class Flow:
    """One run of the workflow."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        given = workflow.config_settings
        with plain_errors():
            # A user's file replaces config.yaml, where Snakemake would merge the two.
            files = list(given.configfiles) or [Path(workflow.basedir, "config.yaml")]
            settings = {key: value for file in files for key, value in read_settings(file).items()}
            self.plan = make_plan(check_config(settings | dict(given.config), str(files[-1])))
        self.config = self.plan.config
        self.results = Path(self.plan.results)
        self.report = self.results / self.plan.report
        self._plan_file = self.results / PLAN

    def environment(self, wildcards: Any) -> str:
        return self._environment

    @cached_property
    def _environment(self) -> str:
        """The conda environment. On a cluster it must be the same where a job is submitted and where it runs."""
        on_slurm = getattr(self._workflow.executor_plugin, "name", None) == "slurm"
        may_have_gpu = on_slurm or "SLURM_JOB_ID" in os.environ or visible_gpus()
        cuda = self.config.device == "cuda" or (self.config.device == "auto" and may_have_gpu)
        return str(Path(self._workflow.basedir, "envs", "cuda.yaml" if cuda else "cpu.yaml"))

    def command(self, job: Job) -> str:
        methods = self._workflow.deployment_settings.deployment_method
        python = "python" if any(method.name == "CONDA" for method in methods) else sys.executable
        return shlex.join(
            [python, "-P", str(Path(__file__).with_name("boot.py")), str(self._plan_file), job.path.as_posix()]
        )

    def files(self, pattern: str) -> "Files":
        return Files(self, pattern)

    def only(self, rule: str) -> "Files":
        """The files of a rule that has one job in the plan."""
        return Files(self, next(job.output for job in self.plan.jobs.values() if job.rule == rule))

    def start(self) -> None:
        """Runs before the first job."""
        # Under a rate limit, Snakemake gains a timer for each finished job, and after some hundreds they take a core.
        limiter = self._workflow.scheduler.job_rate_limiter
        if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):  # its default, rather than the user's
            self._workflow.scheduler.job_rate_limiter = None
        with plain_errors():
            cores = self._workflow.resource_settings.cores
            if cores and cores < self.config.threads:
                raise PlantedError(
                    f"'threads' is {self.config.threads}, but --cores is {cores}. Raise --cores or lower 'threads': "
                    "with fewer threads than the config names, the scores would not be reproducible."
                )
            try:
                lock_results(self.results)
                slurm.cancel_leftovers(self.results, slurm.job_name(self._workflow))
                write_json(self._plan_file, {job.path.as_posix(): vars(job) for job in self.plan.jobs.values()})
            except OSError as error:
                raise PlantedError(
                    f"Cannot write to {self.results}: {error.strerror}. Mend that and run again."
                ) from error

    def finish(self) -> None:
        """Runs after the last job, which need not be the report: the user may have named other targets."""
        slurm.marker(self.results).unlink(missing_ok=True)
        if self.only("report").job({}).path.exists():
            self._plan_file.unlink()
            print_outcome(self.config, self.report)


class Files:
    """The jobs whose outputs follow one pattern. The methods are input, params and resource functions for a rule."""

    def __init__(self, flow: Flow, pattern: str) -> None:
        self._flow, self._pattern = flow, pattern
        self.output = (flow.results / pattern).as_posix()
        self.log = log_path(flow.results, pattern).as_posix()

    def job(self, wildcards: Any) -> Job:
        return self._flow.plan.jobs[self._pattern.format(**dict(wildcards.items()))]

    def inputs(self, wildcards: Any) -> list[str]:
        job = self.job(wildcards)
        return [job.input(name).as_posix() for name in job.inputs]

    def code(self, wildcards: Any) -> str:
        return self.job(wildcards).code

    def stage(self, wildcards: Any, input: Any) -> str:
        """The command. Snakemake does not track a param that takes `input`, so moving Python reruns nothing."""
        return self._flow.command(self.job(wildcards))

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return resources.mem_mb(self.job(wildcards), attempt)

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return resources.runtime(self.job(wildcards), attempt, on_gpu=self._flow.config.device != "cpu")

    @property
    def gpu(self) -> int:
        return int(self._flow.config.device != "cpu")
