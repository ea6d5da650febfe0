"""Writing examples with their human rationales in ERASER's layout, whatever they were read from."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from planted.annotations.rationales import Document, Instance, Range


def document_records(instances: Sequence[Instance]) -> list[dict[str, str]]:
    """Returns the lines of docs.jsonl. A document that several instances share is there once."""
    texts = {}
    for instance in instances:
        for document in instance.documents:
            texts[document.docid] = "\n".join(_sentences(instance, document))
    return [{"docid": docid, "document": text} for docid, text in texts.items()]


def annotation_fields(instance: Instance) -> dict[str, Any]:
    """Returns an instance's line in a split's file, but for its id. Each evidence is a group of its own."""
    evidences = []
    for document in instance.documents:
        words = _words(instance, document)
        for start, end in document.evidence:
            text = " ".join(words[start:end])
            evidence = {"docid": document.docid, "text": text, "start_token": start, "end_token": end}
            if document.evidence_sentences:
                evidence["start_sentence"], evidence["end_sentence"] = _sentences_around(document, (start, end))
            evidences.append([evidence])

    segments = {document.segment for document in instance.documents}
    queries = [text for segment, text in enumerate(instance.texts) if segment not in segments]
    return {
        "query": " ".join(queries),
        "classification": instance.label,
        "docids": [document.docid for document in instance.documents],
        "evidences": evidences,
    }


def _words(instance: Instance, document: Document) -> list[str]:
    text = instance.texts[document.segment]
    return [text[start:end] for start, end in document.words]


def _sentences(instance: Instance, document: Document) -> Iterator[str]:
    """Yields each sentence of a document, with a space between its words."""
    words = _words(instance, document)
    for start, end in pairwise(accumulate(document.sentences, initial=0)):
        yield " ".join(words[start:end])


def _sentences_around(document: Document, words: Range) -> Range:
    """Returns the range of the sentences that hold a range of words."""
    start, end = words
    first, last = np.searchsorted(np.cumsum(document.sentences), [start, end - 1], side="right")
    return int(first), int(last) + 1
