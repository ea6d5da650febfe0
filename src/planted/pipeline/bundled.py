"""The workflow's own files, and the experiments that come with them."""

from pathlib import Path

from planted.config.load import read_settings
from planted.errors import PlantedError, suggest

_PACKAGE = Path(__file__).parents[1]
# In a wheel the workflow lies inside the package, and in a clone at the root.
WORKFLOW = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]


def find_config(name: str | None) -> Path:
    """Finds a file, or a bundled experiment. With no name, that is config.yaml in this folder, or else the default."""
    file = Path(name or "config.yaml")
    if file.is_file():
        return file
    name = name or "default"
    experiments = _bundled_experiments()
    if name not in experiments:
        local_configs = [str(path) for path in Path().glob("*.y*ml")]
        hint = suggest(name, [*experiments, *local_configs])
        raise PlantedError(f"'{name}' is neither a file nor a bundled experiment. {hint}")
    return experiments[name]


def _bundled_experiments() -> dict[str, Path]:
    """Returns the config file of each experiment that comes with planted, by its name."""
    experiments = {"default": WORKFLOW / "config.yaml"}
    for file in sorted((WORKFLOW / "workflow" / "experiments").glob("*.yaml")):
        experiments[file.stem] = file
    return experiments


def usual_results() -> Path:
    """Returns the results folder of what a plain `planted run` would run. Another program's config.yaml names none."""
    try:
        settings = read_settings(find_config(None))
    except PlantedError:
        settings = {}
    return Path(str(settings.get("results", "results"))).expanduser()
