"""Reading a data set in ERASER's layout (DeYoung et al. 2020).

Such a data set has a file of annotations for each split, as in `test.jsonl`. The documents that they refer to are the
files in `docs/`, or the lines of `docs.jsonl`. A document has a sentence on each line, and spaces between its tokens.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from planted.annotations.rationales import Document, Instance, Range
from planted.data.archives import read_files
from planted.data.labels import whole
from planted.data.records import json_records
from planted.errors import PlantedError, about, suggest

Sentences = list[list[str]]  # the tokens of each sentence

_NO_OFFSET = -1  # ERASER's mark for an offset that the data does not give


class _JoinedDocument(NamedTuple):
    """A document as one line of text, with a space between its tokens."""

    text: str
    words: list[Range]  # the characters of each token
    sentence_lengths: list[int]


class Eraser:
    """An ERASER data set, which lies at the top of a folder or an archive, or in one folder inside it."""

    def __init__(self, path: Path) -> None:
        self._files = _data_set_files(path)
        self.splits: list[str] = []
        for name in self._files:
            if name.endswith(".jsonl") and "/" not in name and name != "docs.jsonl":
                self.splits.append(name.removesuffix(".jsonl"))
        self.splits.sort()
        # Whether the last annotation that was read had a number as its id. BoolQ's do, and the official scorer tells
        # 7 from "7".
        self.numbered = False
        self._contents = self._read_documents()
        self._joined: dict[str, _JoinedDocument] = {}

    def sentences(self, docid: str) -> Sentences:
        """Returns a document's tokens, sentence by sentence.

        As in the official reader, blank lines and empty tokens are dropped from a file in docs/, and are kept in a
        document from docs.jsonl.
        """
        key = _document_key(docid)
        if key not in self._contents:
            key = key.rstrip(".")  # Windows drops a final full stop from a file's name
        if key not in self._contents:
            raise PlantedError(f"there is no document '{docid}'. Add it, or remove the annotations that name it.")
        content = self._contents[key]
        if isinstance(content, str):
            return [line.strip().split(" ") for line in content.split("\n")]

        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise PlantedError(f"the document '{docid}' is not UTF-8. Save it as that.") from error
        sentences = []
        for line in text.replace("\r", "\n").split("\n"):
            tokens = [token for token in line.strip().split(" ") if token]
            if tokens:
                sentences.append(tokens)
        return sentences

    def instances(self, split: str) -> list[Instance]:
        """Returns a split's annotations. Each has two texts: its documents, one on each line, and its query."""
        if split not in self.splits:
            raise PlantedError(f"it has no split '{split}'. {suggest(split, self.splits)}")
        instances: dict[str, Instance] = {}
        for number, annotation in self._numbered_records(f"{split}.jsonl"):
            with about(f"{split}.jsonl, record {number}"):
                try:
                    instance = self._instance(annotation)
                except (KeyError, TypeError, AttributeError) as error:
                    raise PlantedError(
                        f"it is no ERASER annotation ({type(error).__name__}: {error}). It needs 'annotation_id', "
                        "'query', 'classification' and 'evidences', a list of lists."
                    ) from error
                if instance.id in instances:
                    raise PlantedError(f"the annotation_id '{instance.id}' is there twice. Keep one.")
                instances[instance.id] = instance
        return list(instances.values())

    def _read_documents(self) -> dict[str, str | bytes]:
        """Returns each document's content by its key: bytes for a file in docs/, and text for a line of docs.jsonl."""
        contents: dict[str, str | bytes] = {}
        for name, content in self._files.items():
            if name.startswith("docs/"):
                contents[_document_key(name.removeprefix("docs/"))] = content
        if "docs.jsonl" not in self._files:
            return contents
        if contents:
            raise PlantedError("it has both docs/ and docs.jsonl. Remove one.")
        for number, record in self._numbered_records("docs.jsonl"):
            if not (isinstance(record.get("docid"), str) and isinstance(record.get("document"), str)):
                raise PlantedError(f"record {number} of docs.jsonl lacks its 'docid' or 'document'. Add it.")
            contents[_document_key(record["docid"])] = record["document"]
        return contents

    def _numbered_records(self, file: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """Returns the records of a JSON lines file, each with its number from 1."""
        with about(file):
            return enumerate(json_records(self._files[file]), start=1)

    def _instance(self, annotation: dict[str, Any]) -> Instance:
        """Builds an instance from an annotation and the documents that it refers to."""
        annotation_id = str(annotation["annotation_id"])
        self.numbered = type(annotation["annotation_id"]) is int
        evidences = []
        for group in annotation["evidences"]:
            evidences.extend(group)

        lines = []
        documents = []
        line_start = 0
        for docid in self._docids(annotation, evidences):
            joined = self._joined_document(docid)
            words = joined.words
            if line_start:  # the first document's words are not copied, since many annotations may share them
                words = [(start + line_start, end + line_start) for start, end in words]
            document_evidences = [evidence for evidence in evidences if evidence["docid"] == docid]
            document = Document(
                docid=docid,
                segment=0,
                words=words,
                sentences=joined.sentence_lengths,
                evidence=_evidence_ranges(document_evidences, "token", len(words), docid),
                evidence_sentences=_evidence_ranges(
                    document_evidences, "sentence", len(joined.sentence_lengths), docid
                ),
            )
            documents.append(document)
            lines.append(joined.text)
            line_start += len(joined.text) + len("\n")

        query = str(annotation["query"] or "")
        label = str(annotation["classification"]).strip()
        return Instance(annotation_id, ("\n".join(lines), query), label, documents)

    def _docids(self, annotation: dict[str, Any], evidences: list[dict[str, Any]]) -> list[str]:
        """Returns the ids of an annotation's documents: those that it lists, and then those that its evidence is in.

        e-SNLI lists none, and names a premise and a hypothesis after the annotation. An annotation that refers to no
        document has the one with its own id.
        """
        annotation_id = str(annotation["annotation_id"])
        if _document_key(f"{annotation_id}_premise") in self._contents:
            docids = [f"{annotation_id}_premise", f"{annotation_id}_hypothesis"]
        else:
            docids = list(annotation.get("docids") or ())
        for evidence in evidences:
            docids.append(evidence["docid"])
        return list(dict.fromkeys(docids)) or [annotation_id]

    def _joined_document(self, docid: str) -> _JoinedDocument:
        """Returns a document as one line. It is built once, however many annotations refer to it."""
        if docid not in self._joined:
            self._joined[docid] = _join(self.sentences(docid))
        return self._joined[docid]


def _data_set_files(path: Path) -> dict[str, bytes]:
    """Returns the contents of the one data set in a folder or an archive, by their paths within that data set."""
    files = {}
    for name, content in read_files(path).items():
        if not PurePosixPath(name).name.startswith("._"):  # macOS adds such files to archives
            files[name] = content

    roots = _data_set_roots(files)
    if len(roots) != 1:
        fault = f"several data sets ({', '.join(sorted(roots))})" if roots else "neither docs/ nor docs.jsonl"
        raise PlantedError(f"it holds {fault}. Give the folder or archive of one ERASER data set.")
    [root] = roots
    return {name.removeprefix(root): content for name, content in files.items() if name.startswith(root)}


def _data_set_roots(paths: Iterable[str]) -> set[str]:
    """Returns the folders that hold docs/ or docs.jsonl, each with a final slash. The top folder's name is empty."""
    roots = set()
    for path in paths:
        if PurePosixPath(path).name == "docs.jsonl":
            roots.add(path.removesuffix("docs.jsonl"))
        if path.startswith("docs/"):
            roots.add("")
        elif "/docs/" in path:
            folder, _, _ = path.partition("/docs/")
            roots.add(f"{folder}/")
    return roots


def _document_key(docid: str) -> str:
    """Composes the accents of a document's id, since macOS stores them apart from their letters in file names."""
    return unicodedata.normalize("NFC", docid)


def _join(sentences: Sentences) -> _JoinedDocument:
    """Joins a document's tokens with spaces, and notes where each one lies."""
    tokens = []
    words = []
    start = 0
    for sentence in sentences:
        for token in sentence:
            tokens.append(token)
            words.append((start, start + len(token)))
            start += len(token) + len(" ")
    sentence_lengths = [len(sentence) for sentence in sentences]
    return _JoinedDocument(" ".join(tokens), words, sentence_lengths)


def _evidence_ranges(evidences: list[dict[str, Any]], unit: str, size: int, docid: str) -> list[Range]:
    """Returns the sorted, distinct ranges that the evidences cover in a document of `size` tokens or sentences.

    `unit` is `token` or `sentence`. An evidence that gives no offsets in that unit is skipped.
    """
    ranges = set()
    for evidence in evidences:
        start = whole(evidence.get(f"start_{unit}", _NO_OFFSET))
        end = whole(evidence.get(f"end_{unit}", _NO_OFFSET))
        if start == end == _NO_OFFSET:
            continue
        if not (isinstance(start, int) and isinstance(end, int) and 0 <= start <= end <= size):
            raise PlantedError(
                f"an evidence covers {unit}s {start} to {end} of '{docid}', which has {size}. Correct the offsets."
            )
        ranges.add((start, end))
    return sorted(ranges)
