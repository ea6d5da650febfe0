"""Fingerprints of source code, read without importing it. Comments, docstrings and layout do not count."""

import ast
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from planted.errors import PlantedError, suggest
from planted.store.files import digest, file_digest

PACKAGE = Path(__file__).parents[1]
# These cannot change a result, other than through settings, which artifacts carry in their names.
_NEUTRAL = ("planted.config", "planted.store", "planted.pipeline", "planted.errors", "planted.progress")
_VERBS = "planted.api"  # the package imports it on demand, and no stage does


@cache
def stage_fingerprint(stage: str, *modules: str) -> str:
    """Of a `module:function` of planted, of these modules, and of all that they import from it.

    The stage's module counts less the functions and imports that it does not use. Pages count with their templates.
    """
    module, name = stage.split(":")
    used = _used(_parse(PACKAGE.parent / f"{module.replace('.', '/')}.py"), name)
    code = [node for node in used if not isinstance(node, ast.Import | ast.ImportFrom)]
    names, package = _bound_names(code), module.rpartition(".")[0]
    waiting = [found for node in used for bound, found in _imports(node, package) if bound in names or bound == "*"]
    parts, templates, renders = {stage: digest([*map(ast.unparse, code), sorted(waiting)])}, set(), False
    waiting += [package, *modules]
    while waiting:
        module = waiting.pop()
        renders |= module == "jinja2"
        if module in parts or module.partition(".")[0] != "planted" or module.startswith((*_NEUTRAL, _VERBS)):
            continue
        if summary := _summary(module):
            parts[module], imports, folder = summary
            waiting += [*imports, module.rpartition(".")[0]]
            templates.add(folder)
    for file in (file for folder in templates for file in folder.glob("*") if renders and file.is_file()):
        parts[file.relative_to(PACKAGE).as_posix()] = file_digest(file)
    return digest(parts)


def function_fingerprint(target: str) -> str:
    """Of a user's `module:function`: the module less the functions that it does not use, and its local imports."""
    module, name = target.split(":")
    path = _locate(module)
    if path is None:
        raise PlantedError(
            f"Cannot find the module '{module}' of the method '{target}'. Put {module.replace('.', '/')}.py in the "
            "working directory, or install its package."
        )
    tree = _parse(path)
    used = _used(tree, name)
    if name not in _bound_names(used):
        functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        raise PlantedError(f"{path} has no function '{name}'. {suggest(name, functions)}")
    parts = {module: digest([ast.unparse(node) for node in used])}
    waiting = [found for node in used for _, found in _imports(node, _package(module, path))]
    while waiting:
        other = waiting.pop()
        path = None if other in parts else _locate(other)
        if path and (other.split(".")[0] == module.split(".")[0] or _is_local(path)):
            tree = _parse(path)
            parts[other] = digest(ast.unparse(tree))
            waiting += [found for _, found in _imports(tree, _package(other, path))]
    return digest(parts)


def _used(tree: ast.Module, name: str) -> list[ast.stmt]:
    """A module's statements, less the functions that `name` does not use."""
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    used = [node for node in tree.body if not isinstance(node, ast.FunctionDef) or node.name == name]
    for node in used:  # grows as helpers are found
        helpers = {child.id for child in ast.walk(node) if isinstance(child, ast.Name)} & set(functions)
        used += [functions[helper] for helper in sorted(helpers) if functions[helper] not in used]
    return used


def _bound_names(nodes: list[ast.stmt]) -> set[str]:
    children = [child for node in nodes for child in ast.walk(node)]
    return {getattr(child, key, None) or "" for child in children for key in ("id", "name", "asname")}


def _is_local(path: Path) -> bool:
    libraries = (Path(sys.prefix), Path(sys.base_prefix), PACKAGE)
    return "site-packages" not in path.parts and not any(map(path.is_relative_to, libraries))


def _package(module: str, path: Path) -> str:
    return module if path.name == "__init__.py" else module.rpartition(".")[0]


def _locate(module: str) -> Path | None:
    top, *rest = module.split(".")
    try:
        spec = PathFinder.find_spec(top, [str(Path.cwd())]) or find_spec(top)
    except ValueError:
        return None
    for part in rest:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


@cache
def _summary(module: str) -> tuple[str, list[str], Path] | None:
    """A module of planted: its digest, its imports, and where its templates would be."""
    base = PACKAGE.parent.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    if not path.exists():
        return None
    tree = _parse(path)
    imports = [found for _, found in _imports(tree, _package(module, path))]
    return digest(ast.unparse(tree)), imports, path.with_name("templates")


def _parse(path: Path) -> ast.Module:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise PlantedError(f"{path}, line {error.lineno}: {error.msg}. Mend the code there.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return tree


def _imports(tree: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    """Every name that could be an imported module, after the name that its import binds."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name.partition(".")[0], alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            for alias in node.names if base else ():
                yield from ((alias.asname or alias.name, found) for found in (base, f"{base}.{alias.name}"))
