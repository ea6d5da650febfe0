"""The lists that a user gives to an audit or a repair: cues, and accepted words."""

import json
import os
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import regex

from planted.config.auditing import FAMILIES, FOUND, PAIR_FAMILIES
from planted.data.decoding import find_encoding, read_bytes
from planted.errors import PlantedError, about, suggest

_KNOWN = (*FAMILIES, *PAIR_FAMILIES)
_LONGEST = 200  # characters of a cue


def read_lines(path: Path) -> list[str]:
    """Without empty ones, and without comments, which start with `# `."""
    with about(str(path)):
        raw = read_bytes(path)
        return tidy(line for line in raw.decode(find_encoding(raw, None)).splitlines() if not line.startswith("# "))


def tidy(lines: Iterable[str]) -> list[str]:
    """Also takes off the quotes and the empty cells that a spreadsheet puts around a single column."""
    plain = (
        " ".join(regex.sub(r"[\ufeff\u200b\x1a\0]", "", unicodedata.normalize("NFC", str(line))).split())
        for line in lines
    )
    cells = (regex.sub(r'^"(.+)"$', r"\1", regex.sub(r"(?<=[\w\"])[,;]+$", "", line)) for line in plain)
    return list(dict.fromkeys(filter(None, cells)))


def accepted(given: Any) -> list[str]:
    """The lines of a file, or a list."""
    lines = read_lines(Path(given).expanduser()) if isinstance(given, str | os.PathLike) else tidy(given or ())
    return sorted({line.lower() for line in lines})


def named_cues(given: Any) -> dict[str, Any]:
    """`families` and the user's `own`, from family names, files, audits, or dicts of a family's name and its terms."""
    families: list[str] = []
    own: dict[str, list[str]] = {}
    spared: list[str] = []  # what an audit among them had accepted
    for each in given if isinstance(given, list | tuple | set) else [given] if given else []:
        if isinstance(each, str) and each in _KNOWN:
            families.append(each)
            continue
        if isinstance(each, Mapping):
            found = {
                _own_name(name): tidy([terms] if isinstance(terms, str) else terms) for name, terms in each.items()
            }
        elif hasattr(each, "findings") or Path(each).suffix == ".json" or Path(each).expanduser().is_dir():
            audit = read_audit(each)
            relied, spared = [row for row in audit["findings"] if row["status"] == "relies"], spared + audit["accepted"]
            families += [row["family"] for row in relied if row["family"] in _KNOWN]
            found = {}
            for row in (row for row in relied if row["family"] not in _KNOWN):
                found.setdefault(row["family"], []).append(row["spelt"])
        elif Path(each).expanduser().is_file():
            found = {_own_name(Path(each).stem): read_lines(Path(each).expanduser())}
        else:
            raise PlantedError(f"'{each}' is neither a family of cues nor a file. {suggest(str(each), _KNOWN)}")
        for name, terms in found.items():
            if not terms or max(map(len, terms)) > _LONGEST:
                raise PlantedError(f"The cues '{name}' are empty or too long. Write one word or phrase on each line.")
            own[name] = list(dict.fromkeys([*own.get(name, ()), *terms]))
    return {"families": list(dict.fromkeys(families)), "own": own, "accepted": sorted(set(spared))}


def _own_name(name: object) -> str:
    return f"my {name}" if name in (*_KNOWN, FOUND) else str(name)


def read_audit(audit: Any) -> dict[str, Any]:
    """The `findings` and what was `accepted`, of an audit's result, its folder or its audit.json."""
    if hasattr(audit, "findings"):
        return json.loads(audit.files()["audit.json"])
    path = Path(audit).expanduser()
    path = path / "audit.json" if path.is_dir() else path
    try:
        keys, found = (
            ("family", "cue", "label", "segment", "effect", "low", "high", "status"),
            json.loads(path.read_bytes()),
        )
        rows = [{key: row[key] for key in keys} | {"spelt": row.get("spelt", row["cue"])} for row in found["findings"]]
        return {"findings": rows, "accepted": found.get("accepted", [])}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PlantedError(f"Cannot read an audit from {path} ({error}). Give the --out of `planted audit`.") from error
