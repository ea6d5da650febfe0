"""Fingerprints of planted's own code. Comments, docstrings, layout and the version of Python do not count."""

import ast
from functools import cache
from pathlib import Path

from planted.store import syntax
from planted.store.files import digest, file_digest

PACKAGE = Path(__file__).parents[1]
# These cannot change a result, other than through settings, which artifacts carry in their names.
_NEUTRAL = (
    "planted.config",
    "planted.store",
    "planted.pipeline",
    "planted.errors",
    "planted.progress",
    "planted.escaping",
)
_VERBS = "planted.api"  # the package imports it on demand, and no stage does


@cache
def stage_fingerprint(stage: str, *modules: str) -> str:
    """Of a `module:function` of planted, of these modules, and of all that they import from it.

    The stage's module counts less the functions and imports that it does not use. Pages count with their templates.
    """
    module, name = stage.split(":")
    used = syntax.used(syntax.parse(PACKAGE.parent / f"{module.replace('.', '/')}.py"), name)
    code = [node for node in used if not isinstance(node, ast.Import | ast.ImportFrom)]
    names, package = syntax.names_in(code), module.rpartition(".")[0]
    imported = (each for node in used for each in syntax.imports(node, package))
    waiting = [found for bound, found in imported if bound in names or bound == "*"]
    parts, templates, renders = {stage: digest([syntax.outline(code), sorted(waiting)])}, set(), False
    waiting += [package, *modules]
    while waiting:
        module = waiting.pop()
        renders |= module == "jinja2"
        if module in parts or module.partition(".")[0] != "planted" or _is_neutral(module):
            continue
        if summary := _summary(module):
            parts[module], imports, folder = summary
            waiting += [*imports, module.rpartition(".")[0]]
            templates.add(folder)
    for file in (file for folder in templates for file in folder.glob("*") if renders and file.is_file()):
        parts[file.relative_to(PACKAGE).as_posix()] = file_digest(file)
    return digest(parts)


def _is_neutral(module: str) -> bool:
    is_study_config = module.startswith("planted.studies.") and module.split(".")[3:4] == ["config"]
    return is_study_config or module.startswith((*_NEUTRAL, _VERBS))


@cache
def _summary(module: str) -> tuple[str, list[str], Path] | None:
    """A module of planted: its digest, its imports, and where its templates would be."""
    base = PACKAGE.parent.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    if not path.exists():
        return None
    tree = syntax.parse(path)
    imports = [found for _, found in syntax.imports(tree, syntax.package_of(module, path))]
    return digest(syntax.outline(tree)), imports, path.with_name("templates")


def package_state() -> str:
    """Far quicker than a fingerprint, and it changes whenever one may have."""
    files = [file for pattern in ("*.py", "templates/*") for file in sorted(PACKAGE.rglob(pattern))]
    return digest([(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)])
