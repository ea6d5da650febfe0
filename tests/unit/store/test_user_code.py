"""Which edits change the fingerprint of a user's function."""

import ast
from pathlib import Path

import pytest

from planted.errors import PlantedError
from planted.pipeline.paths import content
from planted.store.files import digest
from planted.store.syntax import outline

MAIN = "def method(example): return 0\n"
CASES = {
    "an overload": {"mine.py": MAIN + "@weigh.register\ndef _(x: int): return EDIT\n@weigh.register\ndef _(x: str): 0"},
    "a registry": {"mine.py": MAIN + "@register('a')\ndef a(): return helper()\ndef helper(): return EDIT"},
    "a default": {"mine.py": MAIN + "def other(x=TABLE.append(EDIT)): ..."},
    "an earlier namesake": {"mine.py": "def f(): return EDIT\nkept = f\ndef f(): ...\n" + MAIN},
    "globals": {"mine.py": "def method(example): return globals()['a']()\ndef a(): return EDIT"},
    "a docstring in use": {"mine.py": "def method(example):\n    'EDIT'\n    return method.__doc__"},
    "sys.modules": {"mine.py": "import sys\ndef method(e): return sys.modules[__name__].a()\ndef a(): return EDIT"},
    "a computed import": {"mine.py": "from importlib import import_module as i\ni(NAME)\n" + MAIN, "far.py": "EDIT"},
    "an import back": {"mine.py": "import far\n" + MAIN + "def a(): return EDIT", "far.py": "from mine import a"},
    "a parent": {"mine.py": "import a.b\n" + MAIN, "a/b.py": "", "a/__init__.py": "import a.c", "a/c.py": "EDIT"},
    "a star": {"mine.py": "from far import *", "far.py": MAIN + "EDIT"},
    "a file": {"mine.py": "PLANTED_FILES = 'words.txt'\n" + MAIN, "words.txt": "EDIT"},
    "a folder": {"mine.py": "PLANTED_FILES = ['lists']\n" + MAIN, "lists/a/b.txt": "EDIT"},
    "a helper's glob": {"mine.py": "import p.m\n" + MAIN, "p/m.py": "PLANTED_FILES = ['*.tsv']", "p/a.tsv": "EDIT"},
}  # fmt: skip


def fingerprint(files, edit):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text.replace("EDIT", edit))
    return content("function", "mine:method")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("case", CASES)
def test_an_edit_that_may_matter_counts(case):
    assert fingerprint(CASES[case], "1") != fingerprint(CASES[case], "2")


def test_one_that_cannot_does_not():
    files = {"mine.py": "def method(e): return e.model.eval()\ndef other(): return EDIT  # EDIT", "far.py": "EDIT"}
    assert fingerprint(files, "1") == fingerprint(files, "2")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("['gone.txt']", "is neither in"),
        ("[HERE / 'a']", "Write it once"),
        ("[]\nPLANTED_FILES += ['a']", "Write it once"),
    ],
)
def test_a_faulty_declaration_is_refused(value, message):
    with pytest.raises(PlantedError, match=message):
        fingerprint({"mine.py": f"PLANTED_FILES = {value}\n{MAIN}"}, "")


def test_every_python_gives_the_same_outline():
    """Python 3.11 to 3.14 all give this value. Their `ast.unparse` or `ast.dump` differ on this code."""
    code = """
class A(B):
    def f(self, *, x=0, y=None, z=""):
        for a, b in f"{x['k']!r:>{y}} {z=}\\u1e9e\\U0001fae8" "c":
            yield (a, b), {**x, 0: u""}, lambda: 0
"""
    assert digest(outline(ast.parse(code))) == "4ed66d7440"
    assert outline(ast.parse("x = 0")) != outline(ast.parse("x = False")) != outline(ast.parse("x = ''"))
