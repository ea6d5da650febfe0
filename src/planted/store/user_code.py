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
from planted.store.syntax import imports, names_in, outline, package_of, parse, used

DECLARATION = "PLANTED_FILES"
# With any of these, code can reach what it does not name.
_REFLECTIVE = {"globals", "locals", "vars", "eval", "exec", "__import__", "__doc__", "__globals__", "f_globals"}
_REFLECTIVE |= {"importlib", "pkgutil", "runpy", "inspect", "sys.modules"}

# These read files only through Python, where a job can see it.
_WATCHABLE = {"planted", "numpy", "scipy", "torch", "captum", "sklearn", "joblib", "regex", "yaml", "networkx", "tqdm"}
_UNWATCHABLE = {"ctypes", "dbm", "shelve", "multiprocessing"}
_ENVIRONMENT = {"environ", "environb", "getenv", "expandvars"}


class UserCode:
    """Of a `module:function`: the module less the functions that it cannot use, and the user's modules behind it."""

    def __init__(self, target: str) -> None:
        module, name = target.split(":")
        self.code: dict[str, list[ast.stmt]] = {}
        self.sources: list[Path] = []
        self._packages: set[str] = set()  # that the code imports
        self.files: dict[str, Path] = {}  # these count by their bytes
        if (path := locate(module)) is None:
            raise PlantedError(
                f"Cannot find the module '{module}' of '{target}'. Put {module.replace('.', '/')}.py in the working "
                "directory, or install its package."
            )
        tree = parse(path)
        if not {name, "*"} & names_in(kept := used(tree, name)):
            functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
            raise PlantedError(f"{path} has no function '{name}'. {suggest(name, functions)}")
        waiting, seen = self._add(module, path, kept), set()
        while waiting:
            if (other := waiting.pop()) in seen or not other:  # the first module comes again if it is imported back
                continue
            seen.add(other)
            waiting.append(other.rpartition(".")[0])
            if (path := locate(other)) and (other.split(".")[0] == module.split(".")[0] or is_local(path)):
                waiting += self._add(other, path, parse(path).body)

    def outline(self) -> str:
        return digest({module: outline(nodes) for module, nodes in self.code.items()})

    def untracked(self) -> str | None:
        """Says why the function may read something that a job cannot see, or None if it cannot."""
        statements = [node for nodes in self.code.values() for node in nodes]
        children = [child for node in statements for child in ast.walk(node)]
        names = names_in(statements) | {child.attr for child in children if isinstance(child, ast.Attribute)}
        if names & _ENVIRONMENT:
            return "it reads environment variables"
        if DECLARATION in names:
            return None
        own = {module.partition(".")[0] for module in self.code}
        watchable = (_WATCHABLE | own | sys.stdlib_module_names) - _UNWATCHABLE
        for package in sorted(self._packages - watchable):
            path = locate(package)
            if find_spec(package) and not (path and is_local(path)):
                return f"{package} may read files unseen. List them, or none, in {DECLARATION}"
        return None

    def first_format(self) -> str:
        """The fingerprint in the names of format 1. It depends on the version of Python, and covers no `files`."""
        [(first, nodes), *others] = self.code.items()
        rest = {module: digest(ast.unparse(ast.Module(body, []))) for module, body in others}
        return digest({first: digest(list(map(ast.unparse, nodes)))} | rest)

    def _add(self, module: str, path: Path, nodes: list[ast.stmt]) -> list[str]:
        """Returns the modules to look at next."""
        self.code[module] = nodes
        self.sources.append(path)
        found = [other for node in nodes for _, other in imports(node, package_of(module, path))]
        self._packages |= {other.partition(".")[0] for other in found}
        for pattern in _declared(nodes, path):
            self.files |= _matches(pattern, path)
        children = (child for node in nodes for child in ast.walk(node) if isinstance(child, ast.Attribute))
        named = {name for child in children for name in (child.attr, ast.unparse(child))} - {"eval", "exec"}
        if _REFLECTIVE & (names_in(nodes) | named | set(found)):
            near = path.parent.rglob("*.py") if package_of(module, path) else path.parent.glob("*.py")
            self.files |= {f"{module} {file.relative_to(path.parent)}": file for file in near}
        return [*found, module.rpartition(".")[0]]


def _declared(nodes: list[ast.stmt], path: Path) -> list[str]:
    mentions = [node for node in nodes if DECLARATION in names_in([node]) and not isinstance(node, ast.FunctionDef)]
    if not mentions:
        return []
    try:
        value = ast.literal_eval(mentions[0].value)  # type: ignore[attr-defined]
        changed = any(DECLARATION in ast.unparse(node).partition("=")[0] for node in mentions[1:])
        if not changed and all(isinstance(each, str) for each in value):
            return [value] if isinstance(value, str) else list(value)
    except (AttributeError, TypeError, ValueError):
        pass
    raise PlantedError(f'{path}: {DECLARATION} is read without running the code. Write it once, as ["words.txt"].')


def _matches(pattern: str, module: Path) -> dict[str, Path]:
    """A file, a folder or a glob, from the working directory and from the module's folder."""
    files: dict[str, Path] = {}
    for place, root in ("module", module.parent), ("here", Path.cwd()):
        given = str(Path(pattern).expanduser())
        for name in [given] if (root / given).exists() else glob.glob(given, root_dir=root, recursive=True):
            inside = [root / name, *files_under(root / name)]
            files |= {f"{place} {name} {file.relative_to(root / name)}": file for file in inside if file.is_file()}
    if not files:
        raise PlantedError(f"{module} declares '{pattern}', which is neither in {Path.cwd()} nor beside it. Mend that.")
    return files


def names_function(name: str) -> bool:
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
    """Imports a `module:name`. The working directory stays on the path for the block, since it may import more."""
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
    libraries = (Path(os.__file__).parent, Path(os.__file__).resolve().parent, PACKAGE)
    return not {"site-packages", "dist-packages"} & {*path.parts} and not any(map(path.is_relative_to, libraries))


def locate(module: str) -> Path | None:
    top, *rest = module.split(".")
    try:
        spec = PathFinder.find_spec(top, [str(Path.cwd())]) or find_spec(top)
    except ValueError:
        return None
    for part in rest:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
