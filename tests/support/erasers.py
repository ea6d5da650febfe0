"""Small data sets in ERASER's layout. They are made here, so their labels and rationales are rule-made."""

from experiments import HOSTILE, write_jsonl
from toys import sentences

SENTENCES_PER_EXAMPLE = 5
HELD_OUT_SIZE = 20


def evidence(docid, start, end, sentence=-1):
    """Returns an evidence on these tokens, in one sentence. A sentence of -1 means that it is not given."""
    end_sentence = sentence + 1 if sentence >= 0 else -1
    return {
        "docid": docid,
        "text": "",
        "start_token": start,
        "end_token": end,
        "start_sentence": sentence,
        "end_sentence": end_sentence,
    }


def annotation(name, label, evidences, query="", **more):
    """Returns an annotation in which each evidence is a group of its own."""
    groups = [[single] for single in evidences]
    return {"annotation_id": name, "query": query, "classification": label, "evidences": groups, **more}


def write_eraser(folder, kind, splits=("train", "val", "test"), size=120):
    """Writes a data set like `movies`, `fever`, `cose` or `esnli`, with `size` examples in its first split.

    One cue word, `good` or `bad`, is the rationale. It also decides the label, except in `cose`, where the choices do.
    """
    documents = {}
    for seed, split in enumerate(splits):
        neutral = []
        for text in sentences(SENTENCES_PER_EXAMPLE * size, seed):
            neutral.append(text.replace("good", "a").replace("bad", "a"))
        annotations = []
        for index in range(size if split == splits[0] else HELD_OUT_SIZE):
            fillers = neutral[SENTENCES_PER_EXAMPLE * index : SENTENCES_PER_EXAMPLE * (index + 1)]
            example_documents, example = _example(kind, f"{split}{index}", index, fillers)
            documents |= example_documents
            annotations.append(example)
        write_jsonl(folder / f"{split}.jsonl", annotations)

    if kind in ("esnli", "cose"):
        write_jsonl(folder / "docs.jsonl", [{"docid": name, "document": text} for name, text in documents.items()])
        return
    (folder / "docs").mkdir()
    for name, text in documents.items():
        (folder / "docs" / name).write_text(text + "\n")


def _example(kind, name, index, fillers):
    """Returns one example's documents by id, and its annotation. `fillers` are five sentences without a cue word."""
    cue = ("bad", "good")[index % 2]
    if kind == "esnli":
        documents = {f"{name}_premise": fillers[0], f"{name}_hypothesis": f"{fillers[1]} {cue}"}
        position = len(fillers[1].split())
        return documents, annotation(
            name, cue, [evidence(f"{name}_hypothesis", position, position + 1)], "What follows?"
        )
    if kind == "cose":
        answer = index % 3
        choices = ["dull", "dull", "dull"]
        choices[answer] = "fine"
        documents = {name: f"{cue} {fillers[0]}"}
        return documents, annotation(name, "ABC"[answer], [evidence(name, 0, 1)], " [sep] ".join(choices))

    *opening, last = fillers
    documents = {name: "\n".join([*opening, f"{cue} {HOSTILE[0]}"])}
    position = len(" ".join(opening).split())
    query = last if kind == "fever" else "What is the sentiment?"
    evidences = [evidence(name, position, position + 1, sentence=len(opening))]
    return documents, annotation(name, cue, evidences, query, docids=[name])
