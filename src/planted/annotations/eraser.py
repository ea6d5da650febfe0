"""Reading a data set in ERASER's layout (DeYoung et al. 2020)."""

import unicodedata
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any

from planted.annotations.rationales import Document, Instance, Range
from planted.data.archives import read_files
from planted.data.labels import whole
from planted.data.records import json_records
from planted.errors import PlantedError, about, suggest

Sentences = list[list[str]]


class Eraser:
    """A folder or an archive, with the data set at its top or in one folder inside it."""

    def __init__(self, path: Path) -> None:
        files = {name: raw for name, raw in read_files(path).items() if not PurePosixPath(name).name.startswith("._")}
        tops = {name.removesuffix("docs.jsonl") for name in files if PurePosixPath(name).name == "docs.jsonl"}
        tops |= {f"/{name}".partition("/docs/")[0][1:] + "/" for name in files if "/docs/" in f"/{name}"}
        tops = {top.lstrip("/") if top == "/" else top for top in tops}
        if len(tops) != 1:
            found = f"several data sets ({', '.join(sorted(tops))})" if tops else "neither docs/ nor docs.jsonl"
            raise PlantedError(f"it holds {found}. Give the folder or archive of one ERASER data set.")
        [top] = tops
        self._files = {name.removeprefix(top): raw for name, raw in files.items() if name.startswith(top)}
        self.splits = sorted(name[:-6] for name in self._files if name.endswith(".jsonl") and "/" not in name)
        self._raw: dict[str, str | bytes] = {
            _key(name[5:]): raw for name, raw in self._files.items() if name.startswith("docs/")
        }
        if "docs" in self.splits:
            if self._raw:
                raise PlantedError("it has both docs/ and docs.jsonl. Remove one.")
            self.splits.remove("docs")
            for number, line in self._lines("docs"):
                if not (isinstance(line.get("docid"), str) and isinstance(line.get("document"), str)):
                    raise PlantedError(f"record {number} of docs.jsonl lacks its 'docid' or 'document'. Add it.")
                self._raw[_key(line["docid"])] = line["document"]
        self.numbered = False  # BoolQ's ids are numbers, and the official scorer tells 7 from "7"
        self._shapes: dict[str, tuple[str, list[Range], list[int]]] = {}

    def sentences(self, docid: str) -> Sentences:
        """As the official reader has them: a file's blank lines and empty tokens are dropped, docs.jsonl's are kept."""
        raw = self._raw.get(_key(docid), self._raw.get(_key(docid).rstrip(".")))  # Windows drops a final full stop
        if raw is None:
            raise PlantedError(f"there is no document '{docid}'. Add it, or remove the annotations that name it.")
        if isinstance(raw, str):
            return [line.strip().split(" ") for line in raw.split("\n")]
        try:
            lines = raw.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").split("\n")
        except UnicodeDecodeError as error:
            raise PlantedError(f"the document '{docid}' is not UTF-8. Save it as that.") from error
        return [[token for token in line.strip().split(" ") if token] for line in lines if line.strip()]

    def instances(self, split: str) -> list[Instance]:
        """The first text holds the documents, a line each, and the second the query."""
        if split not in self.splits:
            raise PlantedError(f"it has no split '{split}'. {suggest(split, self.splits)}")
        found: dict[str, Instance] = {}
        for number, line in self._lines(split):
            with about(f"{split}.jsonl, record {number}"):
                try:
                    instance = self._instance(line)
                except (KeyError, TypeError, AttributeError) as error:
                    raise PlantedError(
                        f"it is no ERASER annotation ({type(error).__name__}: {error}). It needs 'annotation_id', "
                        "'query', 'classification' and 'evidences', a list of lists."
                    ) from error
                if found.setdefault(instance.id, instance) is not instance:
                    raise PlantedError(f"the annotation_id '{instance.id}' is there twice. Keep one.")
        return list(found.values())

    def _lines(self, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
        with about(f"{name}.jsonl"):
            return enumerate(json_records(self._files[f"{name}.jsonl"]), start=1)

    def _instance(self, line: dict[str, Any]) -> Instance:
        name, evidences = str(line["annotation_id"]), [each for group in line["evidences"] for each in group]
        self.numbered = type(line["annotation_id"]) is int
        pair = [f"{name}_premise", f"{name}_hypothesis"]
        named = pair if _key(pair[0]) in self._raw else list(line.get("docids") or ())
        docids = list(dict.fromkeys(named + [each["docid"] for each in evidences])) or [name]
        texts: list[str] = []
        documents = []
        for docid in docids:
            text, words, sentences = self._shape(docid)
            if shift := sum(len(before) + 1 for before in texts):
                words = [(start + shift, end + shift) for start, end in words]
            found = [each for each in evidences if each["docid"] == docid]
            spans = (_ranges(found, unit, size, docid) for unit, size in (("token", words), ("sentence", sentences)))
            documents.append(Document(docid, 0, words, sentences, *spans))
            texts.append(text)
        return Instance(
            name, ("\n".join(texts), str(line["query"] or "")), str(line["classification"]).strip(), documents
        )

    def _shape(self, docid: str) -> tuple[str, list[Range], list[int]]:
        if docid not in self._shapes:
            sentences = self.sentences(docid)
            tokens = [token for sentence in sentences for token in sentence]
            starts = accumulate((len(token) + 1 for token in tokens), initial=0)
            words = [(start, start + len(token)) for start, token in zip(starts, tokens, strict=False)]
            self._shapes[docid] = " ".join(tokens), words, list(map(len, sentences))
        return self._shapes[docid]


def _key(docid: str) -> str:
    return unicodedata.normalize("NFC", docid)  # macOS stores accents in file names apart from their letters


def _ranges(evidences: list[dict[str, Any]], unit: str, items: list[Any], docid: str) -> list[Range]:
    """An offset of -1, or none, means that the data does not give it."""
    ranges = {(whole(each.get(f"start_{unit}", -1)), whole(each.get(f"end_{unit}", -1))) for each in evidences} - {
        (-1, -1)
    }
    for start, end in ranges:
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end <= len(items)):
            raise PlantedError(
                f"an evidence covers {unit}s {start} to {end} of '{docid}', which has {len(items)}. Mend the offsets."
            )
    return sorted(ranges)
