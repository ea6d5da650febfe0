"""Small data sets in ERASER's layout. They are made here, so their labels and rationales are rule-made."""

from experiments import HOSTILE, write_jsonl
from toys import sentences


def evidence(docid, start, end, sentence=-1):
    sentences = {"start_sentence": sentence, "end_sentence": sentence + (sentence >= 0)}
    return {"docid": docid, "text": "", "start_token": start, "end_token": end, **sentences}


def annotation(name, label, evidences, query="", **more):
    return {
        "annotation_id": name,
        "query": query,
        "classification": label,
        "evidences": [[e] for e in evidences],
    } | more


def write_eraser(folder, kind, splits=("train", "val", "test"), size=120):
    """One cue word, `good` or `bad`, decides the label and is the rationale."""
    documents = {}
    for seed, split in enumerate(splits):
        lines = []
        fillers = [text.replace("good", "a").replace("bad", "a") for text in sentences(5 * size, seed)]
        for index in range(size if split == splits[0] else 20):
            name, cue, own = f"{split}{index}", ("bad", "good")[index % 2], fillers[5 * index : 5 * index + 5]
            if kind == "esnli":
                documents |= {f"{name}_premise": own[0], f"{name}_hypothesis": f"{own[1]} {cue}"}
                at = len(own[1].split())
                lines.append(annotation(name, cue, [evidence(f"{name}_hypothesis", at, at + 1)], "What follows?"))
            elif kind == "cose":
                documents[name] = f"{cue} {own[0]}"
                choices = ["dull", "dull", "dull"]
                choices[index % 3] = "fine"
                lines.append(annotation(name, "ABC"[index % 3], [evidence(name, 0, 1)], " [sep] ".join(choices)))
            else:
                documents[name] = "\n".join([*own[:4], f"{cue} {HOSTILE[0]}"])
                at = len(" ".join(own[:4]).split())
                query = own[4] if kind == "fever" else "What is the sentiment?"
                lines.append(annotation(name, cue, [evidence(name, at, at + 1, 4)], query, docids=[name]))
        write_jsonl(folder / f"{split}.jsonl", lines)
    if kind in ("esnli", "cose"):
        write_jsonl(folder / "docs.jsonl", [{"docid": name, "document": text} for name, text in documents.items()])
        return
    (folder / "docs").mkdir()
    for name, text in documents.items():
        (folder / "docs" / name).write_text(text + "\n")
