from planted.pipeline import paths


def test_a_large_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paths, "_LARGE_BYTES", 1)
    reads, file = [], tmp_path / "vectors.txt"
    monkeypatch.setattr(paths, "file_digest", lambda path: reads.append(path) or path.read_text())
    for text in "a", "bb":
        file.write_text(text)
        assert [paths.remembered_digest(file), paths.remembered_digest(file)] == [text, text]
    assert len(reads) == 2
