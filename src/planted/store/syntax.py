"""Reading source code without importing it."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from planted.errors import PlantedError


def parse(path: Path) -> ast.Module:
    """Without docstrings."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise PlantedError(f"{path}, line {error.lineno}: {error.msg}. Mend the code there.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return tree


def outline(node: Any) -> Any:
    """Plain data that every version of Python gives alike, which `ast.dump` and `ast.unparse` do not."""
    if isinstance(node, list):
        return list(map(outline, node))
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # versions differ in where they put empty pieces
        return ["f", *(outline(part) for part in node.values if getattr(part, "value", None) != "")]
    if isinstance(node, ast.AST):  # later versions add fields, which are empty in code that earlier ones can read
        fields = {name: outline(value) for name, value in ast.iter_fields(node) if value and name != "ctx"}
        return [type(node).__name__, fields]
    return node


def used(tree: ast.Module, name: str) -> list[ast.stmt]:
    """A module's statements, less the functions that `name` does not use and whose definition runs nothing."""
    idle = [node for node in tree.body if isinstance(node, ast.FunctionDef) and not _runs_code(node)]
    kept = [node for node in tree.body if node not in idle or getattr(node, "name", None) == name]
    for node in kept:  # grows as helpers are found
        named = {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}
        kept += sorted((each for each in idle if each.name in named and each not in kept), key=lambda each: each.name)
    return kept


def _runs_code(function: ast.FunctionDef) -> bool:
    """A decorator, or a call in the signature, may register the function or change something else."""
    signature = [function.args, *([function.returns] if function.returns else [])]
    calls = (node for part in signature for node in ast.walk(part) if isinstance(node, ast.Call))
    return bool(function.decorator_list) or any(calls)


def names_in(nodes: list[ast.stmt]) -> set[str]:
    children = [child for node in nodes for child in ast.walk(node)]
    return {getattr(child, key, None) or "" for child in children for key in ("id", "name", "asname")}


def package_of(module: str, path: Path) -> str:
    return module if path.name == "__init__.py" else module.rpartition(".")[0]


def imports(tree: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    """Every name that could be an imported module, after the name that its import binds."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name.partition(".")[0], alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            base = ".".join(filter(None, [*parents, node.module]))
            for alias in node.names if base else ():
                yield from ((alias.asname or alias.name, found) for found in (base, f"{base}.{alias.name}"))
