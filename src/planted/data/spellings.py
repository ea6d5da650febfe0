"""What a label column's cells mean: which are one class, and which stand for no label."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from planted.data.labels import NUMBER, is_marker, spell, written

_SIDES = (("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0"))
_SENTINEL = re.compile("-(1|9+|100)")
_VAGUE = re.compile("none|nil|missing|unknown|unlabell?ed|[.]|#[a-z/0]+", re.IGNORECASE)
_KEY = "List the markers as 'missing' (--missing), or give an empty list if there is none"


class Spellings:
    """Decided once, from the cells of all splits."""

    def __init__(self, cells: Iterable[Any], missing: Sequence[str] | None = None, from_hub: bool = False) -> None:
        counts = Counter(map(_hashable, cells))
        self.warnings: list[str] = []
        self.notes: list[str] = []
        names = {cell: spell(cell) for cell in counts}
        self.has_codes = self._has_codes(counts)
        names |= {cell: written(cell) for cell, name in names.items() if self.has_codes and name and "." in name}
        known = set(filter(None, names.values()))
        if missing is None:
            absent = self._markers(known) | (known & {"-1"} if from_hub else set())
        else:
            absent = {name for name in known if name.casefold() in {str(spell(each)).casefold() for each in missing}}
        sizes = Counter[str]()
        for cell, name in names.items():
            sizes.update({name: counts[cell]} if name and name not in absent else {})
        merged = self._merged(sizes)
        self._names = {cell: merged.get(name or "") for cell, name in names.items()}
        self.warnings += _alike(set(merged.values()))

    def name(self, cell: Any) -> str | None:
        return self._names[_hashable(cell)]

    def _has_codes(self, cells: Collection[Any]) -> bool:
        """1.1 and 1.10 are one number, but a column that has both holds codes."""
        forms: dict[str, set[str]] = {}
        for cell in cells:
            if isinstance(cell, str) and re.fullmatch(r"\d+\.\d*[1-9]\d*", written(cell)):
                forms.setdefault(str(spell(cell)), set()).add(written(cell))
        for first, second, *_ in (sorted(each) for each in forms.values() if len(each) > 1):
            self.warnings.append(f"'{first}' and '{second}' are read as two codes. If they are one, spell them alike")
            return True
        return False

    def _markers(self, names: set[str]) -> set[str]:
        """One that may be a class stays a class, with a warning."""
        doubtful = {name for name in names if is_marker(name) or _VAGUE.fullmatch(name) or _SENTINEL.fullmatch(name)}
        others = set({name.casefold(): name for name in sorted(names - doubtful)}.values())
        if len(others) < 2:  # -1 and 1 are two classes
            others |= (scale := set(filter(_SENTINEL.fullmatch, doubtful)))
            doubtful -= scale
        numbers = bool(others) and all(map(NUMBER.fullmatch, others))
        signed = any(each.startswith("-") for each in others)

        def marks(name: str) -> bool:
            if _SENTINEL.fullmatch(name):  # -1, 0 and 1 are often a scale
                return not signed and (name != "-1" or others != {"0", "1"})
            regions = name == "NA" and any(re.fullmatch("[A-Z]{2}", each) for each in others)
            return numbers or (is_marker(name) and not regions and not (name == "-" and "+" in others))

        found = {name for name in doubtful if (len(others) > 1 and marks(name)) or re.fullmatch(r"#.*[!?A]|\\N", name)}
        if found:
            self.warnings.append(f"{_listed(found)} is taken for a missing label. {_KEY}")
        if kept := {name for name in doubtful - found if not (signed and _SENTINEL.fullmatch(name))}:
            self.warnings.append(f"{_listed(kept)} is read as a class, but may mark a missing label. {_KEY}")
        return found

    def _merged(self, sizes: Counter[str]) -> dict[str, str]:
        """Each name's class. The ways to write true and false are merged, under the commonest pair."""
        merged = {name: name for name in sizes}
        sides = [[name for name, _ in sizes.most_common() if name.casefold() in side] for side in _SIDES]
        styles = Counter[int]()
        for side, names in zip(_SIDES, sides, strict=True):
            for name in names:
                styles[side.index(name.casefold())] += sizes[name]
        lower = {name.casefold() for name in sizes}
        paired = all((yes in lower) == (no in lower) for yes, no in (("t", "f"), ("y", "n")))  # or N may be neutral
        if paired and all(sides) and sum(map(len, sides)) == len(sizes) and len(lower) > 2:
            style = min(styles, key=lambda each: (-styles[each], each))
            for side, names in zip(_SIDES, sides, strict=True):
                merged |= dict.fromkeys(names, next((n for n in names if n.casefold() == side[style]), side[style]))
            self.notes.append(f"{_listed(sides[0])} are one class, and so are {_listed(sides[1])}")
        return merged


def _hashable(cell: Any) -> Any:
    """True equals 1 as a key, and NaN not even itself."""
    if isinstance(cell, str):
        return cell
    return str(cell) if type(cell) is int else spell(cell)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name[:40]}'" for name in sorted(names)[:10])


def _alike(names: set[str]) -> Iterator[str]:
    words = {name.casefold(): name for name in sorted(names) if not NUMBER.fullmatch(name)}
    if words and sum(map(bool, map(NUMBER.fullmatch, names))) > 1:
        yield f"the labels are numbers, and also {_listed(words.values())}. If some are one class, spell them alike"
    if joined := [name for name in sorted(names) if "#" in name and set(name.split("#")) <= names]:
        yield f"{_listed(joined)} is read as one class. If it is several labels, export the table as JSON lines"
    bare = sorted((re.sub(r"(?<=\w)[\s_-]+(?=\w)|^['\"]|['\"]$", "", key), name) for key, name in words.items())
    pairs = [
        f"'{name}' and '{other}'"
        for (short, name), (long, other) in pairwise(bare)
        if short == long or (len(short) > 2 and long.startswith(short) and other.isalpha())
    ]
    if pairs:
        yield f"{'; '.join(pairs[:5])} are read as different classes. If they are one, spell them alike"
