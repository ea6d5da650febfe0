"""What a user's function rests on: its code, and the files that it declares. Whatever might matter counts."""

import ast
import glob
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from planted.errors import PlantedError, suggest
from planted.store.files import digest
from planted.store.fingerprint import PACKAGE
from planted.store.folders import files_under
from planted.store.syntax import imports, names_in, nodes_in, outline, package_of, parent_of, parse, used

DECLARATION = "PLANTED_FILES"
# With any of these, code can reach what it does not name.
_REFLECTIVE = {"globals", "locals", "vars", "eval", "exec", "__import__", "__doc__", "__globals__", "f_globals"}
_REFLECTIVE |= {"importlib", "pkgutil", "runpy", "inspect", "sys.modules"}

# These read files only through Python, where a job can see it. So does the standard library, but for the next four.
_WATCHABLE = {"planted", "numpy", "scipy", "torch", "captum", "sklearn", "joblib", "regex", "yaml", "networkx", "tqdm"}
_UNWATCHABLE = {"ctypes", "dbm", "shelve", "multiprocessing"}
_ENVIRONMENT = {"environ", "environb", "getenv", "expandvars"}


class UserCode:
    """The code and files behind a user's `module:function`, found without importing it.

    The code is that module, less the functions that it cannot use, and all of the user's modules that it imports.
    """

    def __init__(self, target: str) -> None:
        self.statements: dict[str, list[ast.stmt]] = {}  # by module, the function's own first
        self.sources: list[Path] = []  # the files of those modules
        self.files: dict[str, Path] = {}  # further files, which count by their bytes
        self._imported_packages: set[str] = set()

        module, function = target.split(":")
        path = locate(module)
        if path is None:
            raise PlantedError(
                f"Cannot find the module '{module}' of '{target}'. Put {module.replace('.', '/')}.py in the working "
                "directory, or install its package."
            )
        tree = parse(path)
        statements = used(tree, function)
        names = names_in(statements)
        if function not in names and "*" not in names:
            functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
            raise PlantedError(f"{path} has no function '{function}'. {suggest(function, functions)}")
        imported_modules = self._add_module(module, path, statements)
        self._follow_imports(imported_modules, _top_package(module))

    def _follow_imports(self, modules: list[str], users_package: str) -> None:
        """Adds those of these modules, and of all that they import, that are local or lie in the function's package.

        If one imports the function's module back, that module then counts whole.
        """
        pending = list(modules)
        visited = set()
        while pending:
            module = pending.pop()
            if not module or module in visited:
                continue
            visited.add(module)
            pending.append(parent_of(module))
            path = locate(module)
            if path and (_top_package(module) == users_package or is_local(path)):
                pending += self._add_module(module, path, parse(path).body)

    def _add_module(self, module: str, path: Path, statements: list[ast.stmt]) -> list[str]:
        """Adds a module's statements and the files that they rest on. Returns the modules that importing it loads."""
        self.statements[module] = statements
        self.sources.append(path)
        package = package_of(module, path)
        imported_modules = []
        for statement in statements:
            for imported_name in imports(statement, package):
                imported_modules.append(imported_name.module)
                self._imported_packages.add(_top_package(imported_name.module))

        for pattern in _declared_patterns(statements, path):
            self.files |= _matching_files(pattern, path)
        if _is_reflective(statements, imported_modules):  # it may then reach any module beside it
            neighbours = path.parent.rglob("*.py") if package else path.parent.glob("*.py")
            for file in neighbours:
                self.files[f"{module} {file.relative_to(path.parent)}"] = file
        return [*imported_modules, parent_of(module)]

    def outline(self) -> str:
        """Returns a hash of the code, in which comments, docstrings, layout and the version of Python do not count."""
        return digest({module: outline(statements) for module, statements in self.statements.items()})

    def untracked(self) -> str | None:
        """Says why the function may read something that a job cannot see, or returns None if it cannot."""
        names = set()
        for statements in self.statements.values():
            names |= names_in(statements)
            names |= {node.attr for node in nodes_in(statements) if isinstance(node, ast.Attribute)}
        if names & _ENVIRONMENT:
            return "it reads environment variables"
        if DECLARATION in names:
            return None
        users_packages = {_top_package(module) for module in self.statements}
        watchable = (_WATCHABLE | users_packages | sys.stdlib_module_names) - _UNWATCHABLE
        for package in sorted(self._imported_packages - watchable):
            path = locate(package)
            if find_spec(package) and not (path and is_local(path)):
                return f"{package} may read files unseen. List them, or none, in {DECLARATION}"
        return None


def _top_package(module: str) -> str:
    return module.partition(".")[0]


def _is_reflective(statements: list[ast.stmt], imported_modules: list[str]) -> bool:
    """Says whether code uses anything by which it could reach a function or module that it does not name."""
    attributes = set()
    for node in nodes_in(statements):
        if isinstance(node, ast.Attribute):
            attributes |= {node.attr, ast.unparse(node)}
    attributes -= {"eval", "exec"}  # `model.eval()` is not the built-in
    return bool(_REFLECTIVE & (names_in(statements) | attributes | set(imported_modules)))


def _declared_patterns(statements: list[ast.stmt], path: Path) -> list[str]:
    """Returns what the module at `path` lists in PLANTED_FILES, which must be assigned once, as literal strings."""
    mentions = []
    for statement in statements:
        if DECLARATION in names_in([statement]) and not isinstance(statement, ast.FunctionDef):
            mentions.append(statement)
    if not mentions:
        return []
    first, *later = mentions
    patterns = _assigned_strings(first)
    is_changed_later = any(DECLARATION in ast.unparse(statement).partition("=")[0] for statement in later)
    if patterns is None or is_changed_later:
        raise PlantedError(f'{path}: {DECLARATION} is read without running the code. Write it once, as ["words.txt"].')
    return patterns


def _assigned_strings(statement: ast.stmt) -> list[str] | None:
    """Returns the literal string or strings that a statement assigns, or None if it does anything else."""
    try:
        value = ast.literal_eval(statement.value)  # type: ignore[attr-defined]
        strings = [value] if isinstance(value, str) else list(value)
    except (AttributeError, TypeError, ValueError):
        return None
    return strings if all(isinstance(item, str) for item in strings) else None


def _matching_files(pattern: str, module_path: Path) -> dict[str, Path]:
    """Returns the files that a declared file, folder or glob names, from the module's folder and from here.

    Their keys go into the function's hash, so they do not say where the project lies.
    """
    expanded = str(Path(pattern).expanduser())
    files: dict[str, Path] = {}
    for root_name, root in ("module", module_path.parent), ("here", Path.cwd()):
        matches = [expanded] if (root / expanded).exists() else glob.glob(expanded, root_dir=root, recursive=True)
        for match in matches:
            for file in [root / match, *files_under(root / match)]:
                if file.is_file():
                    files[f"{root_name} {match} {file.relative_to(root / match)}"] = file
    if not files:
        raise PlantedError(
            f"{module_path} declares '{pattern}', which is neither in {Path.cwd()} nor beside it. Mend that."
        )
    return files


def names_function(name: str) -> bool:
    """Says whether a model's name has the form `module:function`, and is not that of a file."""
    return bool(re.fullmatch(r"\w+(\.\w+)*:\w+", name)) and not Path(name).exists()


def names_pickle(name: str) -> bool:
    """Says whether a model's name is that of a file which joblib loads."""
    return name.lower().endswith((".joblib", ".pkl", ".pickle")) and not Path(name).expanduser().is_dir()


@contextmanager
def working_directory_on_path() -> Iterator[None]:
    """Lets the user's modules be imported for a block."""
    folder = os.getcwd()
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)


@contextmanager
def imported(target: str, what: str) -> Iterator[Any]:
    """Imports and yields a `module:name`, which errors call `what`, such as "method".

    The working directory stays on the path for the block, since the user's code may import more.
    """
    with working_directory_on_path():
        try:
            value = resolve_name(target)
        except (ImportError, AttributeError) as error:
            raise PlantedError(
                f"Cannot load the {what} '{target}': {error}. Put its module in the working directory, or install it."
            ) from error
        except (Exception, SystemExit) as error:  # an exit with 0 would pass a gate
            raise PlantedError(
                f"Importing the {what} '{target}' failed with {type(error).__name__}: {error}. Mend its module."
            ) from error
        yield value


def is_local(path: Path) -> bool:
    """Says whether a file is the user's own: not of an installed package, the standard library or planted."""
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return False
    libraries = (Path(os.__file__).parent, Path(os.__file__).resolve().parent, PACKAGE)
    return not any(path.is_relative_to(library) for library in libraries)


def locate(module: str) -> Path | None:
    """Returns a module's source file without importing it, or None if it has none. The working directory is first."""
    top, *submodules = module.split(".")
    try:
        spec = PathFinder.find_spec(top, [str(Path.cwd())]) or find_spec(top)
    except ValueError:
        return None
    for submodule in submodules:
        if spec is None or not spec.submodule_search_locations:
            return None
        spec = PathFinder.find_spec(submodule, list(spec.submodule_search_locations))
    if spec and spec.origin and spec.origin.endswith(".py"):
        return Path(spec.origin)
    return None
