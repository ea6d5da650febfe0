"""Which edits change a stage's fingerprint, in a made-up package."""

import pytest

from planted.store import fingerprint

FILES = {
    "__init__.py": "",
    "work/__init__.py": "from .exported import helper",
    "work/exported.py": "from ..deep.far import helper",
    "work/unused.py": "",
    "deep/__init__.py": "from . import on_import",
    "deep/on_import.py": "",
    "deep/far.py": "def helper(): ...",
    "steps/__init__.py": "",
    "steps/sibling.py": "",
    "steps/stages.py": "from planted.work import helper, unused\nfrom . import sibling\n"
    "def first(job): helper(sibling)\ndef second(job): unused",
}


@pytest.mark.parametrize("name", FILES)
def test_packages_and_relative_imports_are_followed(name, tmp_path, monkeypatch):
    def of(stage):
        fingerprint.stage_fingerprint.cache_clear()
        fingerprint._summary.cache_clear()
        return fingerprint.stage_fingerprint(f"planted.steps.stages:{stage}")

    monkeypatch.setattr(fingerprint, "PACKAGE", tmp_path / "planted")
    for file, text in FILES.items():
        (tmp_path / "planted" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "planted" / file).write_text(text)
    before = of("first"), of("second")
    (tmp_path / "planted" / name).write_text(FILES[name] + "\nEDITED = 1")
    changed = of("first") != before[0], of("second") != before[1]
    fingerprint._summary.cache_clear()
    assert changed == (name != "work/unused.py", name != "steps/sibling.py")
