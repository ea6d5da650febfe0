"""The lists that a user gives to an audit or a repair: cues, and accepted words."""

import json
import os
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import regex

from planted.config.auditing import FAMILIES, FOUND, FOUND_FAMILIES, PAIR_FAMILIES
from planted.data.decoding import find_encoding, read_bytes
from planted.errors import PlantedError, about, suggest

_KNOWN = (*FAMILIES, *PAIR_FAMILIES)
_REQUIRED = ("family", "cue", "label", "segment", "effect", "low", "high", "status")  # of a stored finding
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
    """Reads family names, files, audits, or dicts of a family's name and its terms.

    Returns the listed `families`, the user's `own` with their terms, and what any audit among them had `accepted`.
    """
    families: list[str] = []
    own: dict[str, list[str]] = {}
    spared: list[str] = []
    for source in _sources(given):
        if isinstance(source, str) and source in _KNOWN:
            families.append(source)
            continue
        if isinstance(source, Mapping):
            terms_by_family = {}
            for name, terms in source.items():
                terms_by_family[_own_name(name)] = tidy([terms] if isinstance(terms, str) else terms)
        elif _is_audit(source):
            audit = read_audit(source)
            listed, terms_by_family = _suspicious_cues(audit["findings"])
            families += listed
            spared += audit["accepted"]
        elif Path(source).expanduser().is_file():
            terms_by_family = {_own_name(Path(source).stem): read_lines(Path(source).expanduser())}
        else:
            raise PlantedError(f"'{source}' is neither a family of cues nor a file. {suggest(str(source), _KNOWN)}")
        for name, terms in terms_by_family.items():
            if not terms or max(map(len, terms)) > _LONGEST:
                raise PlantedError(f"The cues '{name}' are empty or too long. Write one word or phrase on each line.")
            own[name] = list(dict.fromkeys([*own.get(name, ()), *terms]))
    return {"families": list(dict.fromkeys(families)), "own": own, "accepted": sorted(set(spared))}


def audited_patterns(given: Any) -> list[tuple[str, int | None]]:
    """Lists the patterns and regions that the audits among the cues report, each with its text of a pair."""
    found = []
    for source in filter(_is_audit, _sources(given)):
        for finding in read_audit(source)["findings"]:
            is_reported = finding["status"] == "relies" or finding.get("predicts_label")
            if finding.get("kind") == "pattern" and is_reported:
                found.append((finding["cue"], finding["segment"]))
    return list(dict.fromkeys(found))


def _sources(given: Any) -> list[Any]:
    if not given:
        return []
    return list(given) if isinstance(given, list | tuple | set) else [given]


def _is_audit(source: Any) -> bool:
    if isinstance(source, Mapping) or (isinstance(source, str) and source in _KNOWN):
        return False
    return hasattr(source, "findings") or Path(source).suffix == ".json" or Path(source).expanduser().is_dir()


def _suspicious_cues(findings: list[dict[str, Any]]) -> tuple[list[str], dict[str, list[str]]]:
    """Returns the listed families that an audit's model relies on, and the other terms that it does, by family.

    Left out are the fair cues that the audit found by itself, and patterns, regions and habits, which are no terms.
    """
    families: list[str] = []
    terms: dict[str, list[str]] = {}
    for finding in findings:
        family = finding["family"]
        is_excused = finding.get("fair") and family in (*_KNOWN, FOUND)
        if finding["status"] != "relies" or is_excused:
            continue
        if family in _KNOWN:
            families.append(family)
        elif finding.get("kind") == "set":
            terms.setdefault(family, []).extend(finding["members"])
        elif finding.get("kind") not in ("pattern", "style"):
            terms.setdefault(family, []).append(finding["spelt"])
    return families, terms


def _own_name(name: object) -> str:
    return f"my {name}" if name in (*_KNOWN, *FOUND_FAMILIES) else str(name)


def read_audit(audit: Any) -> dict[str, Any]:
    """Returns the `findings` and what was `accepted`, of an audit's result, its folder or its audit.json."""
    if hasattr(audit, "findings"):
        return audit.as_json()
    path = Path(audit).expanduser()
    if path.is_dir():
        path = path / "audit.json"
    try:
        content = json.loads(path.read_bytes())
        findings = []
        for finding in content["findings"]:
            required = {key: finding[key] for key in _REQUIRED}
            findings.append({"spelt": finding["cue"]} | finding | required)
        return {"findings": findings, "accepted": content.get("accepted", [])}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PlantedError(f"Cannot read an audit from {path} ({error}). Give the --out of `planted audit`.") from error
