"""Fingerprints of planted's own code. Comments, docstrings, layout and the version of Python do not count."""

import ast
from dataclasses import dataclass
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
    "planted.api",  # the package imports it on demand, and no stage does
)


@dataclass(frozen=True)
class _ModuleSummary:
    """What a fingerprint needs to know of one of planted's modules."""

    code_hash: str
    imports: list[str]
    templates: Path  # where its templates would be


@cache
def stage_fingerprint(stage: str, *modules: str) -> str:
    """Returns a hash of a `module:function` of planted, of these modules, and of all that they import from planted.

    The stage's module counts less the functions and imports that it does not use. Pages count with their templates.
    """
    stage_module, function = stage.split(":")
    code, imports = _code_and_imports(stage_module, function)
    hashes = {stage: digest([syntax.outline(code), sorted(imports)])}

    pending = [*imports, syntax.parent_of(stage_module), *modules]
    template_folders = set()
    renders_templates = False
    while pending:
        module = pending.pop()
        if module == "jinja2":
            renders_templates = True
        if module in hashes or not _can_change_results(module):
            continue
        summary = _summary(module)
        if summary is not None:
            hashes[module] = summary.code_hash
            pending += [*summary.imports, syntax.parent_of(module)]
            template_folders.add(summary.templates)

    if renders_templates:
        for folder in template_folders:
            for file in folder.glob("*"):
                if file.is_file():
                    hashes[file.relative_to(PACKAGE).as_posix()] = file_digest(file)
    return digest(hashes)


def _code_and_imports(module: str, function: str) -> tuple[list[ast.stmt], list[str]]:
    """Returns the statements of a module that a function uses, less its imports, and the modules that they use."""
    path = PACKAGE.parent / f"{module.replace('.', '/')}.py"
    statements = syntax.used(syntax.parse(path), function)
    code = [statement for statement in statements if not isinstance(statement, ast.Import | ast.ImportFrom)]
    used_names = syntax.names_in(code)
    imports = []
    for statement in statements:
        for imported in syntax.imports(statement, syntax.parent_of(module)):
            if imported.bound_name in used_names or imported.bound_name == "*":
                imports.append(imported.module)
    return code, imports


def _can_change_results(module: str) -> bool:
    """Says whether a module is one of planted's own, and an edit to it could change what a stage makes."""
    parts = module.split(".")
    is_study_config = parts[:2] == ["planted", "studies"] and parts[3:4] == ["config"]
    return parts[0] == "planted" and not is_study_config and not module.startswith(_NEUTRAL)


@cache
def _summary(module: str) -> _ModuleSummary | None:
    """Reads one of planted's modules. Returns None if the name is that of no module, such as an imported function's."""
    base = PACKAGE.parent.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    if not path.exists():
        return None
    tree = syntax.parse(path)
    imports = [imported.module for imported in syntax.imports(tree, syntax.package_of(module, path))]
    return _ModuleSummary(digest(syntax.outline(tree)), imports, path.with_name("templates"))


def package_state() -> str:
    """Returns a hash of the sizes and dates of planted's files. It is quick, and changes whenever a fingerprint may."""
    states = []
    for pattern in "*.py", "templates/*":
        for file in sorted(PACKAGE.rglob(pattern)):
            status = file.stat()
            states.append((status.st_size, status.st_mtime_ns))
    return digest(states)
