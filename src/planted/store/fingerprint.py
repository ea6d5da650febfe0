"""Fingerprints of source code, read without importing it. Comments, docstrings and layout do not count."""

import ast
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from planted.errors import PlantedError, suggest
from planted.store.files import digest, file_digest

PACKAGE = Path(__file__).parents[1]
# These cannot change a result, other than through settings, which artifacts carry in their names.
_NEUTRAL = ("planted.config", "planted.store", "planted.errors", "planted.progress")


@cache
def stage_fingerprint(*modules: str) -> str:
    """Of these modules of planted, of all that they import from it, and of the templates beside them."""
    parts: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        path = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
        if module in parts or not module.startswith("planted.") or module.startswith(_NEUTRAL) or not path.exists():
            continue
        parts[module], imports = _summary(path)
        waiting += imports
        if "jinja2" in imports:
            for template in (PACKAGE / "report" / "templates").iterdir():
                parts[template.name] = file_digest(template)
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
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    used = [node for node in tree.body if not isinstance(node, ast.FunctionDef) or node.name == name]
    if name not in functions and name not in _bound_names(used):
        raise PlantedError(f"{path} has no function '{name}'. {suggest(name, functions)}")
    for node in used:  # grows as helpers are found
        helpers = {child.id for child in ast.walk(node) if isinstance(child, ast.Name)} & set(functions)
        used += [functions[helper] for helper in sorted(helpers) if functions[helper] not in used]

    parts = {module: digest([ast.unparse(node) for node in used])}
    waiting = [found for node in used for found in _imports(node, _package(module, path))]
    while waiting:
        other = waiting.pop()
        path = None if other in parts else _locate(other)
        if path and (other.split(".")[0] == module.split(".")[0] or _is_local(path)):
            tree = _parse(path)
            parts[other] = digest(ast.unparse(tree))
            waiting += _imports(tree, _package(other, path))
    return digest(parts)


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
def _summary(path: Path) -> tuple[str, list[str]]:
    tree = _parse(path)
    return digest(ast.unparse(tree)), _imports(tree, "")


def _parse(path: Path) -> ast.Module:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise PlantedError(f"{path}, line {error.lineno}: {error.msg}. Mend the code there.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return tree


def _imports(tree: ast.AST, package: str) -> list[str]:
    """Every name that could be an imported module."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)] if base else []
    return names
