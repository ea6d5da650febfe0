"""All that knows Snakemake: how it is started, and the plan in its terms, for the Snakefile and the rules."""

import atexit
import gc
import logging
import os
import re
import shlex
import sys
import uuid
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from planted.config.load import check_config, read_settings
from planted.config.schema import PROTOCOL_KEYS
from planted.errors import PlantedError, plain_errors
from planted.models.gpus import visible_gpus
from planted.pipeline import outdated, resources, slurm, warm
from planted.pipeline.bundled import WORKFLOW
from planted.pipeline.jobs import PLAN, REPORT_WRITER, Job, log_path, read_plan, versions
from planted.pipeline.locks import lock_results
from planted.pipeline.monitor import Monitor
from planted.pipeline.plan import Plan, make_plan
from planted.store.files import digest, write_json
from planted.store.outputs import OutputFolder


def run_snakemake(settings: dict[str, Any], options: list[str]) -> NoReturn:
    """Becomes Snakemake."""
    os.execv(sys.executable, snakemake_command(settings, options))


def snakemake_command(settings: dict[str, Any], options: list[str]) -> list[str]:
    """Cluster jobs read the config again, so they get a copy that later edits do not reach."""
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
    return [*command, "--configfile", str(copy)]


def _without_battery(settings: dict[str, Any]) -> dict[str, Any]:
    """The default becomes what it was before it had one."""
    if settings | {"name": ""} == read_settings(WORKFLOW / "config.yaml") | {"name": ""}:
        return read_settings(WORKFLOW / "workflow" / "experiments" / "protocol.yaml") | {"name": settings["name"]}
    return settings | {"battery": None}


class Flow:
    """One run of the workflow."""

    def __init__(self, workflow: Any) -> None:
        gc.freeze()  # scanning Snakemake's modules again, and once more at its exit, takes most of a second
        self._workflow, given = workflow, workflow.config_settings
        with plain_errors():
            # A user's file replaces config.yaml, where Snakemake would merge the two.
            files = list(given.configfiles) or [Path(workflow.basedir, "config.yaml")]
            settings = {key: value for file in files for key, value in read_settings(file).items()}
            asked = {"study", *PROTOCOL_KEYS} & {key for key, value in given.config.items() if value != "shortcuts"}
            if asked and settings.get("battery") not in (None, False) and "battery" not in given.config:
                settings = _without_battery(settings)
                print(f"Note: '{min(asked)}' takes the place of the config's 'battery'.", file=sys.stderr)
            config = check_config(settings | dict(given.config), str(files[-1]))
            self.plan = Plan(config) if workflow.remote_exec else make_plan(config)
        self.config, self.results = self.plan.config, Path(self.plan.results)
        if workflow.remote_exec:  # a cluster job follows its run's plan, whatever has changed since
            self.plan.jobs = {job.output: job for job in read_plan(self.results / PLAN).values()}
        else:
            self.plan.jobs = resources.grouped(self.plan.jobs, on_gpu=config.device != "cpu")
        self._patterns: list[Files] = []
        self._outdated: dict[str, outdated.Changes] = {}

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
        """Its name. Also sets the options of Snakemake's that a profile cannot, and looks for outdated artifacts."""
        scheduling, name = self._workflow.scheduling_settings, getattr(self._workflow.executor_plugin, "name", None)
        # Under a rate limit, Snakemake gains a timer for each finished job, and after some hundreds they take a core.
        limit = scheduling and scheduling.max_jobs_per_timespan
        if limit and (limit.max_jobs, limit.timespan) == (100, 1):  # its default, rather than the user's
            scheduling.max_jobs_per_timespan = None
        if name == "slurm":  # so that the next run can tell this one's jobs
            options = self._workflow.executor_settings
            options.jobname_prefix = f"{(options.jobname_prefix or 'planted')[:37]}-{uuid.uuid4().hex[:12]}"
        if name and self._workflow.is_main_process:
            self._find_outdated()
        return name

    def _find_outdated(self) -> None:
        """Snakemake reruns after a change of code only if its own notes are there, and never for a library."""
        jobs = self.plan.jobs
        found = outdated.outdated(jobs.values(), self.results, {} if self._deployments else versions())
        kept = {name: each for name, each in found.items() if not jobs[name].is_stamp and outdated.FILES not in each}
        if self._workflow.touch:
            return outdated.accept(self.results, kept)
        self._outdated = {} if self.config.rerun_outdated else kept
        self._workflow.dag.forcefiles.update(jobs[name].path.as_posix() for name in found if name not in self._outdated)
        atexit.register(self._warn)  # no handler is called after a dry run, or one with nothing to do

    def _warn(self) -> None:
        due = self._due()
        if kept := {name: each for name, each in self._outdated.items() if name not in due}:
            print(outdated.warning(kept, self.results), file=sys.stderr)

    def _due(self) -> dict[str, bool]:
        """The jobs that this run makes, each with whether it was forced."""
        dag, names = self._workflow.dag, {job.path.as_posix(): name for name, job in self.plan.jobs.items()}
        outputs = ((job, file) for job in dag.needrun_jobs(exclude_finished=False) for file in job.output)
        return {names[file]: bool(dag.reason(job).forced) for job, file in outputs if file in names}

    @property
    def _deployments(self) -> set[str]:
        return {method.name for method in self._workflow.deployment_settings.deployment_method}

    def environment(self, wildcards: Any) -> str:
        return self._environment

    @cached_property
    def _environment(self) -> str:
        """The conda environment. On a cluster it must be the same where a job is submitted and where it runs."""
        may_have_gpu = self._executor == "slurm" or "SLURM_JOB_ID" in os.environ or visible_gpus()
        cuda = self.config.device == "cuda" or (self.config.device == "auto" and may_have_gpu)
        return str(Path(self._workflow.basedir, "envs", "cuda.yaml" if cuda else "cpu.yaml"))

    def command(self, job: Job) -> str:
        python = "python" if "CONDA" in self._deployments else sys.executable
        return shlex.join([python, "-P", str(warm.BOOT), str(self.results / PLAN), job.path.as_posix()])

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
                jobs, due = self.plan.jobs, self._due()
                self._protect_report({jobs[name].rule for name in due})
                stored = {job.path.as_posix(): asdict(job) | {"forced": due.get(name)} for name, job in jobs.items()}
                write_json(self.results / PLAN, stored)
                self._warn()
                local = self._executor == "local"
                slots = (cores or 1) // self.config.threads if local else self._workflow.resource_settings.nodes
                self._monitor = Monitor(self.results, [jobs[name] for name in due], slots or 1)
            except OSError as error:
                raise PlantedError(
                    f"Cannot write to {self.results}: {error.strerror}. Mend that and run again."
                ) from error
        logging.getLogger("snakemake.logging").addFilter(self._hear)
        if local and not self._deployments:
            warm.start(self.results / PLAN, self.config.threads)

    def _protect_report(self, rules: set[str]) -> None:
        """Refuses to lose a file in the report's folder. Snakemake deletes a job's outputs before it runs the job."""
        folder = OutputFolder(self.plan.out, REPORT_WRITER)
        outputs = list(self.plan.pages) if "report" in rules else []
        if "score" in rules:
            outputs += [*self.plan.tables, self.plan.manifest]
            folder.check(folder.written())
        folder.prepare([path.name for path in outputs])

    def _hear(self, record: logging.LogRecord) -> bool:
        """Snakemake logs a failure before it decides on a retry. Its own count of jobs gives way to the monitor's."""
        event = str(getattr(record, "event", ""))
        if event in ("job_error", "group_error") and self._monitor.refusals():
            self._workflow.execution_settings.retries = 0
        return event not in ("progress", "job_started", "job_finished") and record.msg != "Select jobs to execute..."

    def fail(self) -> None:
        self._monitor.stop()
        for name, message in self._monitor.refusals().items():
            print(f"Error: {message} (in the job for {name})", file=sys.stderr)

    def finish(self) -> bool:
        """Runs after the last job, and says whether the report exists: the user may have named other targets."""
        self.times = self._monitor.stop()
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

    def group(self, wildcards: Any) -> str | None:
        return self._job(wildcards).group

    def _name(self, wildcards: Any) -> str:
        return self._pattern.format(**dict(wildcards.items()))

    def _job(self, wildcards: Any) -> Job:
        return self._flow.plan.jobs[self._name(wildcards)]
