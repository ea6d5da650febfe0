"""Reading source code without importing it.

Artifacts' names hold hashes of what `used` and `outline` return for a user's function, so neither may change.
"""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from planted.errors import PlantedError


class Import(NamedTuple):
    """A name that may be an imported module, and the name that its import statement binds."""

    bound_name: str
    module: str


def parse(path: Path) -> ast.Module:
    """Returns a file's syntax tree, without its docstrings."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise PlantedError(f"{path}, line {error.lineno}: {error.msg}. Mend the code there.") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    return tree


def outline(node: Any) -> Any:
    """Returns a syntax tree as plain data. Unlike `ast.dump` and `ast.unparse`, it is the same in every Python."""
    if isinstance(node, list):
        return [outline(item) for item in node]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # versions differ in where they put an f-string's empty pieces
        pieces = [piece for piece in node.values if getattr(piece, "value", None) != ""]
        return ["f", *outline(pieces)]
    if isinstance(node, ast.AST):
        fields = {}
        for name, value in ast.iter_fields(node):
            if value and name != "ctx":  # later versions add fields, which are empty in code that earlier ones can read
                fields[name] = outline(value)
        return [type(node).__name__, fields]
    return node


def used(tree: ast.Module, name: str) -> list[ast.stmt]:
    """Returns the top-level statements of a module that can bear on its function `name`.

    Those are all but the functions that nothing kept refers to, and whose definition runs no code.
    """
    kept: list[ast.stmt] = []
    unused: list[ast.FunctionDef] = []
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef) and statement.name != name and not _definition_runs_code(statement):
            unused.append(statement)
        else:
            kept.append(statement)
    unused.sort(key=lambda function: function.name)

    for statement in kept:  # the list grows as helpers are found
        referenced = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        for function in list(unused):
            if function.name in referenced:
                kept.append(function)
                unused.remove(function)
    return kept


def _definition_runs_code(function: ast.FunctionDef) -> bool:
    """Says whether a function has a decorator, or a call in its signature. Either may register it or change things."""
    if function.decorator_list:
        return True
    signature = list(ast.walk(function.args))
    if function.returns:
        signature += ast.walk(function.returns)
    return any(isinstance(node, ast.Call) for node in signature)


def nodes_in(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    """Yields the statements and every node inside them."""
    for statement in statements:
        yield from ast.walk(statement)


def names_in(statements: list[ast.stmt]) -> set[str]:
    """Returns every name that the statements use, define or import. Attributes are not among them."""
    names = set()
    for node in nodes_in(statements):
        for field in "id", "name", "asname":
            name = getattr(node, field, None)
            if name:
                names.add(name)
    return names


def parent_of(module: str) -> str:
    """Returns the package that holds a module, or "" for a top-level one."""
    return module.rpartition(".")[0]


def package_of(module: str, path: Path) -> str:
    """Returns the package from which the relative imports of the module at `path` start."""
    return module if path.name == "__init__.py" else parent_of(module)


def imports(tree: ast.AST, package: str) -> Iterator[Import]:
    """Yields every name that could be a module which the code imports. Relative imports start from `package`.

    `from a import b` gives both `a` and `a.b`, since the code does not show whether `b` is a module.
    """
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield Import(alias.asname or alias.name.partition(".")[0], alias.name)
        elif isinstance(node, ast.ImportFrom):
            base = _absolute_module(node, package)
            if not base:
                continue
            for alias in node.names:
                bound_name = alias.asname or alias.name
                yield Import(bound_name, base)
                yield Import(bound_name, f"{base}.{alias.name}")


def _absolute_module(node: ast.ImportFrom, package: str) -> str:
    """Returns the full name of the module after `from`, or "" for `from . import x` outside any package."""
    parts = []
    if node.level and package:
        parts.append(package.rsplit(".", node.level - 1)[0])
    if node.module:
        parts.append(node.module)
    return ".".join(parts)
