"""The shell that every report shares: one HTML file, which fetches nothing."""

import base64
from pathlib import Path
from typing import Any

import jinja2

_TYPES = {".svg": "image/svg+xml", ".csv": "text/csv", ".json": "application/json"}


def render(template: str, downloads: dict[str, str], **values: Any) -> str:
    """`downloads` maps file names to their text. Templates find them as data URLs under `files`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    files = {name: _data_url(name, text) for name, text in downloads.items()}
    return environment.get_template(template).render(files=files, **values)


def _data_url(name: str, text: str) -> str:
    kind = _TYPES.get(Path(name).suffix, "text/plain")
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
