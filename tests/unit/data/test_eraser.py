import io
import json
import tarfile
import unicodedata

import pytest
from erasers import annotation, evidence
from experiments import shared
from toys import classifier, rows_of

from planted.annotations.eraser import Eraser
from planted.annotations.rationales import Document, Instance
from planted.errors import PlantedError


def test_an_archive_writes_nothing_and_follows_no_link(tmp_path):
    (tmp_path / "secret").write_text("a b")
    lines = [annotation("x", "a", [evidence("Café Inc.", 0, 1)]), annotation("link", "a", [])]
    files = {"set/docs/" + unicodedata.normalize("NFD", "Café Inc"): "a  b\r\n\r\nc", "../escaped": "x"}
    files |= {"set/val.jsonl": json.dumps(lines[0]), "set/test.jsonl": json.dumps(lines[1])}
    (tmp_path / "in").mkdir()
    with tarfile.open(tmp_path / "in" / "set.tar", "w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
        link = tarfile.TarInfo("set/docs/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "secret")
        archive.addfile(link)
    data = Eraser(tmp_path / "in" / "set.tar")
    [instance] = data.instances("val")
    assert (instance.texts[0], instance.documents[0].sentences) == ("a b c", [2, 1])
    with pytest.raises(PlantedError, match="no document 'link'"):
        data.instances("test")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "secret", "set.tar"]
    with pytest.raises(PlantedError, match="not a whole tar or zip"):
        Eraser(tmp_path / "secret")


@pytest.mark.parametrize(("name", "size"), [("movies", 199), ("cose", 1079), ("fever", 6012)])
def test_real_evidence_lands_on_its_words(name, size):
    path = shared(f"eraser/{name}.tar.gz")
    instances = Eraser(path).instances("test")
    assert len(instances) == size
    with tarfile.open(path) as archive:
        first = json.loads(archive.extractfile(f"{name}/test.jsonl").readline())["evidences"][0][0]
    words = instances[0].documents[0].words
    assert instances[0].texts[0][words[first["start_token"]][0] : words[first["end_token"] - 1][1]] == first["text"]


def test_tokens_find_their_words_in_both_texts():
    documents = [Document("p", 0, [(0, 5), (6, 6), (7, 12)], [3], [], []), Document("h", 1, [(0, 4)], [1], [], [])]
    instance = Instance("x", ("plots  films", "dull"), "a", documents)
    for architecture in "bert", "roberta", "llama":
        [example] = classifier(architecture).encoder.encode(rows_of([instance.texts]))
        words = instance.words_of(example.segments[~example.special], example.offsets[~example.special])
        assert {0, 2, 3} <= set(words.tolist())
        assert (words == 3).sum() == (example.segments[~example.special] == 1).sum()
