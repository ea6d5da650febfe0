"""All that knows Snakemake's insides: how it is started, and the plan in its terms, for the Snakefile and the rules."""

import atexit
import gc
import logging
import os
import shlex
import subprocess
import sys
import uuid
from collections.abc import Callable
from contextlib import chdir
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from planted.config.consistency import PROTOCOL_KEYS
from planted.config.load import check_config, read_settings
from planted.config.verbs import AnyConfig
from planted.errors import PlantedError, plain_errors
from planted.models.gpus import visible_gpus
from planted.pipeline import outdated, resources, slurm, warm
from planted.pipeline.bundled import WORKFLOW
from planted.pipeline.jobs import PLAN, REPORT_WRITER, Job, read_plan, versions
from planted.pipeline.locks import lock_results
from planted.pipeline.migration import migrate
from planted.pipeline.monitor import Monitor
from planted.pipeline.plan import Plan, make_plan
from planted.pipeline.rule_files import RuleFiles
from planted.store.files import digest, write_json
from planted.store.outputs import OutputFolder

_OPTIONS_THAT_SET_CORES = ("--cores", "-c", "--jobs", "-j", "--profile", "--executor")
_DEFAULT_RATE_LIMIT = (100, 1)  # Snakemake's own: so many jobs in so many seconds
_JOB_PREFIX_LENGTH = 37  # with a dash and a run's id, that makes the 50 characters that the SLURM plugin allows
_RUN_ID_LENGTH = 12
_WORKING_FOLDER = "PLANTED_WORKING_FOLDER"
# Snakemake announces any profile that it loads, so these stand in for profiles/default.
_QUIET_OPTIONS = ("--workflow-profile", "none", "--rerun-incomplete", "--nolock", "--scheduler=greedy", "--quiet=all")
_CLUSTER_RESOURCES = ("cluster", "clusters", "slurm_cluster")  # each makes the SLURM plugin submit with --clusters


def run_snakemake(settings: dict[str, Any], options: list[str]) -> NoReturn:
    """Replaces this process by Snakemake, which runs the experiment with these settings."""
    os.execv(sys.executable, snakemake_command(settings, options, Path.cwd()))


def call_snakemake(
    settings: dict[str, Any], options: list[str], target: Path | None, home: Path | None, is_quiet: bool
) -> int:
    """Runs the jobs that `target` needs, or all, and returns Snakemake's exit status.

    Snakemake keeps its own files wherever it starts. Given a `home`, it starts there, and `Flow` comes back here.
    """
    if is_quiet:
        options = [*options, *_QUIET_OPTIONS]
    try:
        command = snakemake_command(settings, options, home or Path.cwd())
    except OSError as error:
        raise PlantedError(f"Cannot write to {error.filename}: {error.strerror}. Name other --results.") from error
    if target:
        command += ["--", target.as_posix()]
    environment = os.environ | ({_WORKING_FOLDER: os.getcwd()} if home else {})
    return subprocess.run(command, cwd=home, env=environment, check=False).returncode


def snakemake_command(settings: dict[str, Any], options: list[str], home: Path) -> list[str]:
    """Returns the command that runs an experiment with the user's Snakemake options.

    Cluster jobs read the config again, so this writes them a copy that later edits do not reach.
    """
    config_copy = Path(home, ".snakemake", "planted", digest(settings), "config.json")
    write_json(config_copy, settings)
    command = [sys.executable, "-P", "-m", "snakemake", *_with_bundled_profiles(options)]
    if not any(option.startswith(_OPTIONS_THAT_SET_CORES) for option in options):
        command += ["--cores", "all"]
    command += ["--snakefile", str(WORKFLOW / "Snakefile")]
    if "--workflow-profile" not in options:
        command += ["--workflow-profile", str(WORKFLOW / "profiles" / "default")]
    return [*command, "--configfile", str(config_copy)]


def _with_bundled_profiles(options: list[str]) -> list[str]:
    """Returns the options, with the full path for a `--profile` that is not here but comes with planted."""
    resolved: list[str] = []
    for option in options:
        names_profile = resolved[-1:] == ["--profile"]
        if names_profile and not Path(option).exists() and (WORKFLOW / option).is_dir():
            resolved.append(str(WORKFLOW / option))
        else:
            resolved.append(option)
    return resolved


def _read_config(workflow: Any) -> AnyConfig:
    """Returns the checked config of Snakemake's workflow: its config files, with the keys of `--config` over them."""
    # A user's file replaces config.yaml, where Snakemake would merge the two.
    files = list(workflow.config_settings.configfiles) or [Path(workflow.basedir, "config.yaml")]
    settings: dict[str, Any] = {}
    for file in files:
        settings |= read_settings(file)
    overrides = dict(workflow.config_settings.config)

    has_battery = settings.get("battery") not in (None, False)
    conflicting = [key for key in PROTOCOL_KEYS if key in overrides]
    if has_battery and conflicting and "battery" not in overrides:
        raise PlantedError(
            f"'{conflicting[0]}' is for one rule in each model, but this experiment plants a battery of rules. Use "
            "`planted run protocol`, which has no battery, or add `battery=false` after --config."
        )
    return check_config(settings | overrides, str(files[-1]))


class Flow:
    """One run of the workflow. The rules ask it for their jobs, and the Snakefile tells it of the start and the end."""

    def __init__(self, workflow: Any) -> None:
        gc.freeze()  # scanning Snakemake's modules again, and once more at its exit, takes most of a second
        self._workflow = workflow
        self._working_folder = os.environ.pop(_WORKING_FOLDER, os.getcwd())
        with plain_errors(), chdir(self._working_folder):
            self.config = _read_config(workflow)
            self.results = Path(os.path.expanduser(self.config.results))
            self.plan = self._stored_plan() if workflow.remote_exec else self._new_plan()
        self._place_model_jobs()
        self._rule_files: list[RuleFiles] = []
        self._outdated: dict[str, outdated.Changes] = {}  # the artifacts that this run uses as they are

    def _place_model_jobs(self) -> None:
        """Sends jobs to the profile's `gpu_partition` only if they may use a GPU. Others ask for none either."""
        for overrides in self._workflow.resource_settings._parsed_overwrite_resources.values():
            if self.config.device != "cpu":
                if "gpu_partition" in overrides:
                    overrides["slurm_partition"] = overrides["gpu_partition"].with_name("slurm_partition")
            elif "gres" in overrides and str(overrides["gres"].raw).startswith("gpu"):
                overrides["gres"] = None

    def _clusters(self) -> list[str]:
        """Returns the SLURM clusters that this run's jobs name, in place of the default one."""
        names = set()
        for job in self._workflow.dag.needrun_jobs():
            names |= {str(job.resources[key]) for key in _CLUSTER_RESOURCES if job.resources.get(key)}
        return sorted(names)

    def _new_plan(self) -> Plan:
        """Plans the experiment, and converts what an earlier release stored for it."""
        plan = make_plan(self.config)
        converted = migrate(plan)
        if converted:
            print(f"Converted {len(converted)} table(s) of an earlier release to their new names.", file=sys.stderr)
        plan.jobs = resources.grouped(plan.jobs, on_gpu=self.config.device != "cpu")
        return plan

    def _stored_plan(self) -> Plan:
        """Returns the plan that the run stored at its start. A cluster job follows it, whatever has changed since."""
        plan = Plan(self.config)
        plan.jobs = {job.output: job for job in read_plan(self.results / PLAN).values()}
        return plan

    def files(self, pattern: str) -> RuleFiles:
        """Declares a rule's outputs, by a pattern with wildcards under the results folder."""
        files = RuleFiles(self.plan, pattern, self._command)
        self._rule_files.append(files)
        return files

    def need(self, name: str = "", *, made_by: str) -> Callable[[Any], list[str]]:
        """Returns an input function, which gives a job's inputs `name`, `name-0`, ... that the rule `made_by` makes.

        Without a name it gives all of the job's inputs from that rule. `made_by` may name several, as in "a or b".
        """
        rules = made_by.split(" or ")

        def inputs(wildcards: Any) -> list[str]:
            self._executor  # noqa: B018 (Snakemake asks for inputs after it has its settings, and before it uses them)
            paths = []
            for job in self._jobs_matching(wildcards):
                for key, artifact in job.inputs.items():
                    has_name = not name or key.partition("-")[0] == name
                    if has_name and self.plan.jobs[artifact].rule in rules:
                        paths.append(job.input(key).as_posix())
            return paths

        return inputs

    def _jobs_matching(self, wildcards: Any) -> list[Job]:
        """Returns the planned job that these wildcards name in each declared pattern, where there is one."""
        matches = [files.find(wildcards) for files in self._rule_files]
        return [job for job in matches if job is not None]

    @cached_property
    def _executor(self) -> str | None:
        """The executor's name. Its first use sets the options that a profile cannot, and finds outdated artifacts."""
        os.chdir(self._working_folder)  # by now Snakemake has settled where its own files go
        self._lift_default_rate_limit()
        name = getattr(self._workflow.executor_plugin, "name", None)
        if name == "slurm":  # a prefix of its own lets the next run tell this one's jobs
            options = self._workflow.executor_settings
            prefix = options.jobname_prefix or "planted"
            options.jobname_prefix = f"{prefix[:_JOB_PREFIX_LENGTH]}-{uuid.uuid4().hex[:_RUN_ID_LENGTH]}"
        if name and self._workflow.is_main_process:
            self._handle_outdated()
        return name

    def _lift_default_rate_limit(self) -> None:
        """Removes Snakemake's limit on how fast jobs start, unless the user has set it.

        Under a limit, Snakemake gains a timer for each finished job, and after some hundreds they take a core.
        """
        scheduling = self._workflow.scheduling_settings
        limit = scheduling.max_jobs_per_timespan if scheduling else None
        if limit and (limit.max_jobs, limit.timespan) == _DEFAULT_RATE_LIMIT:
            scheduling.max_jobs_per_timespan = None

    def _handle_outdated(self) -> None:
        """Finds the outdated artifacts, and has each rerun, accepted (under `--touch`) or named in a warning.

        Snakemake itself reruns after a change of code only if its own metadata are there, and never for a library.
        """
        jobs = self.plan.jobs
        libraries = {} if self._deployments else versions()  # a deployed job has other libraries than this process
        all_outdated = outdated.outdated(jobs.values(), self.results, libraries)
        usable = {}
        for name, changes in all_outdated.items():
            if not jobs[name].is_stamp and outdated.FILES not in changes:
                usable[name] = changes
        if self._workflow.touch:
            outdated.accept(self.results, usable)
            return
        if not self.config.rerun_outdated:
            self._outdated = usable
        for name in all_outdated:
            if name not in self._outdated:
                self._workflow.dag.forcefiles.add(jobs[name].path.as_posix())
        atexit.register(self._warn_of_outdated)  # no handler is called after a dry run, or one with nothing to do

    def _warn_of_outdated(self) -> None:
        """Prints a warning that names the outdated artifacts which this run does not make again."""
        due = self._due_jobs()
        kept = {name: changes for name, changes in self._outdated.items() if name not in due}
        if kept:
            print(outdated.warning(kept, self.results), file=sys.stderr)

    def _due_jobs(self) -> dict[str, bool]:
        """Returns the outputs that this run makes, each with whether the user forced its job."""
        dag = self._workflow.dag
        names_by_path = {job.path.as_posix(): name for name, job in self.plan.jobs.items()}
        due = {}
        for snakemake_job in dag.needrun_jobs(exclude_finished=False):
            for path in snakemake_job.output:
                if path in names_by_path:
                    due[names_by_path[path]] = bool(dag.reason(snakemake_job).forced)
        return due

    @property
    def _deployments(self) -> set[str]:
        """The ways in which Snakemake provides the jobs' software, such as "CONDA"."""
        return {method.name for method in self._workflow.deployment_settings.deployment_method}

    def environment(self, wildcards: Any) -> str:
        """Returns the file of the conda environment, which is the same for every job."""
        return self._environment

    @cached_property
    def _environment(self) -> str:
        """The conda environment. On a cluster it must be the same where a job is submitted and where it runs."""
        may_have_gpu = self._executor == "slurm" or "SLURM_JOB_ID" in os.environ or visible_gpus()
        needs_cuda = self.config.device == "cuda" or (self.config.device == "auto" and may_have_gpu)
        return str(Path(self._workflow.basedir, "envs", "cuda.yaml" if needs_cuda else "cpu.yaml"))

    def _command(self, job: Job) -> str:
        """Returns the shell command that starts a job. The rule adds its log file and its threads."""
        python = "python" if "CONDA" in self._deployments else sys.executable
        return shlex.join([python, "-P", str(warm.BOOT), str(self.results / PLAN), job.path.as_posix()])

    def start(self) -> None:
        """Runs before the first job: takes the results folder, and starts the monitor and the fork server."""
        with plain_errors():
            self._check_cores()
            try:
                self._claim_results()
            except OSError as error:
                raise PlantedError(
                    f"Cannot write to {self.results}: {error.strerror}. Mend that and run again."
                ) from error
        logging.getLogger("snakemake.logging").addFilter(self._filter_log)
        if self._executor == "local" and not self._deployments:
            warm.start(self.results / PLAN, self.config.threads)

    def _check_cores(self) -> None:
        """Raises an error if Snakemake would give a job fewer threads than the config names."""
        cores = self._workflow.resource_settings.cores
        if cores and cores < self.config.threads:
            raise PlantedError(
                f"'threads' is {self.config.threads}, but --cores is {cores}. Raise --cores or lower 'threads': "
                "with fewer threads than the config names, the scores would not be reproducible."
            )

    def _claim_results(self) -> None:
        """Locks the results folder, ends an earlier run's jobs, stores the plan and starts the monitor."""
        job_prefix = self._workflow.executor_settings.jobname_prefix if self._executor == "slurm" else None
        lock_results(self.results)
        slurm.cancel_leftovers(self.results, job_prefix, self._clusters() if job_prefix else [])
        due = self._due_jobs()
        due_jobs = [self.plan.jobs[name] for name in due]
        self._protect_report({job.rule for job in due_jobs})

        stored_plan = {}
        for name, job in self.plan.jobs.items():
            stored_plan[job.path.as_posix()] = asdict(job) | {"forced": due.get(name, False)}
        write_json(self.results / PLAN, stored_plan)
        self._warn_of_outdated()
        self._monitor = Monitor(self.results, due_jobs, self._parallel_jobs())

    def _parallel_jobs(self) -> int:
        """Returns how many jobs can run at once."""
        limits = self._workflow.resource_settings
        if self._executor == "local":
            return max((limits.cores or 1) // self.config.threads, 1)
        return limits.nodes or 1

    def _protect_report(self, due_rules: set[str]) -> None:
        """Refuses to lose a file in the report's folder. Snakemake deletes a job's outputs before it runs the job."""
        folder = OutputFolder(self.plan.out, REPORT_WRITER)
        outputs = []
        if "report" in due_rules:
            outputs += self.plan.pages
        if "score" in due_rules:
            outputs += [*self.plan.tables, *self.plan.exports, self.plan.manifest]
            folder.check(folder.written())
        folder.prepare([path.name for path in outputs])

    def _filter_log(self, record: logging.LogRecord) -> bool:
        """Says whether to show a line of Snakemake's log, and turns retries off once a job has refused its input.

        Snakemake logs a failure before it decides on a retry. Its own count of jobs gives way to the monitor's.
        """
        event = str(getattr(record, "event", ""))
        if event in ("job_error", "group_error") and self._monitor.refusals():
            self._workflow.execution_settings.retries = 0
        return event not in ("progress", "job_started", "job_finished") and record.msg != "Select jobs to execute..."

    def fail(self) -> None:
        """Runs after a failure, and repeats the message of each job that refused its input."""
        self._monitor.stop()
        for name, message in self._monitor.refusals().items():
            print(f"Error: {message} (in the job for {name})", file=sys.stderr)

    def finish(self) -> bool:
        """Runs after the last job, and says whether the report exists: the user may have named other targets."""
        self.times = self._monitor.stop()
        slurm.marker(self.results).unlink(missing_ok=True)
        has_report = (self.results / f"{self.plan.stamp}.report").exists()
        if has_report:
            (self.results / PLAN).unlink()
        return has_report
