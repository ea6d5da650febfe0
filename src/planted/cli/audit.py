"""What `planted audit` settles before the workflow starts."""

import json
from pathlib import Path

from planted.data.decoding import find_encoding, read_bytes
from planted.data.sources import about
from planted.data.words import word_spans
from planted.errors import PlantedError

DEFAULT_METHOD = "grad-l2-logit"


def choose_method(model: str, results: Path) -> tuple[str, str]:
    """The method that the latest finished run recommends for this architecture, and why it was chosen."""
    kind = _architecture(model)
    for file in sorted(results.glob("reports/*/verdict.json"), key=lambda file: -file.stat().st_mtime):
        for cell in json.loads(file.read_bytes()):
            if cell["architecture"] == kind and cell["method"]:
                where = f"{cell['model']} on {cell['dataset']}"
                return cell["method"], f"which the experiment '{file.parent.name}' recommends for {kind} ({where})"
    return DEFAULT_METHOD, f"a default that is unvalidated: no finished run in {results} recommends one for {kind}"


def _architecture(model: str) -> str:
    folder = Path(model).expanduser()
    if (folder / "lstm.json").exists():
        return "lstm"
    try:
        if folder.exists():
            return json.loads((folder / "config.json").read_bytes())["model_type"]
        from huggingface_hub import hf_hub_download

        return json.loads(Path(hf_hub_download(model, "config.json")).read_bytes())["model_type"]
    except Exception as error:  # the hub's client raises many kinds
        raise PlantedError(
            f"Cannot read the config.json of {model} ({type(error).__name__}). Give a hub name, or a folder written by "
            "save_pretrained."
        ) from error


def read_accepted(path: Path) -> list[str]:
    """Words, one or more to a line. A line that starts with `# ` is a comment."""
    with about(str(path)):
        raw = read_bytes(path)
        lines = [
            line for line in raw.decode(find_encoding(raw, None)).lower().splitlines() if not line.startswith("# ")
        ]
    return sorted({line[start:end] for line in lines for start, end in word_spans(line)})
