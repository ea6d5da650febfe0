import pyarrow.parquet as pq
from documented import undocumented
from experiments import jobs, need, planted, write_corpus
from playwright.sync_api import sync_playwright
from toys import classifier

from planted.data.rows import Row


def test_the_command_writes_a_table_and_a_page_and_is_cached(tmp_path):
    write_corpus(tmp_path / "toy.csv")
    unlabelled = [line.rpartition(",")[0] for line in (tmp_path / "toy.csv").read_text().splitlines()]
    (tmp_path / "toy.csv").write_text("\n".join(unlabelled))
    model = classifier("bert")
    examples = model.encoder.encode([Row((text,)) for text in unlabelled[1:]])
    logits = model(model.collate(examples))
    model.model.classifier.bias.data = model.model.classifier.bias - logits.mean(dim=0)  # so that all classes occur
    model.save(tmp_path / "model")
    arguments = ["audit", "--model", "model", "--data", "toy.csv", "--out", "my audit", "--trials", "40"]

    assert "unvalidated" in planted(tmp_path, *arguments)
    rows = pq.read_table(tmp_path / "my audit" / "audit.parquet").to_pylist()
    assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))
    assert rows[0]["score"] > 0
    assert jobs(planted(tmp_path, *arguments)) == {}
    assert not undocumented(tmp_path / "results")
    assert planted(tmp_path, "clean", "--dry-run").startswith("0 unused")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=need("chromium")).new_page()
        page.goto((tmp_path / "my audit" / "index.html").as_uri())
        assert "That judgement is yours" in page.inner_text("#verdict")
        assert "window.hacked=1" in page.inner_text("#examples")
        assert page.evaluate("window.hacked") is None

    (tmp_path / "fine.txt").write_text("# these are legitimate\n" + rows[0]["words"][0].upper())
    assert jobs(planted(tmp_path, *arguments, "--accept", "fine.txt")) == {"probe": 1, "score": 1, "report": 1}
    hidden = pq.read_table(tmp_path / "my audit" / "audit.parquet")["words"].to_pylist()
    assert not any(rows[0]["words"][0] in words for words in hidden)
