"""A client for an OpenAI-compatible chat endpoint. The key goes into one header, and nowhere else."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from planted.config.studies import Helper
from planted.errors import PlantedError
from planted.store.files import write_json

_AT_ONCE = 4
_FIRST_WAIT = 0.5  # seconds, which double with each retry


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any) -> None:
        """Following one would hand the key to another address."""


def read_key(settings: Helper) -> str:
    key = os.environ.get(settings.key_variable or "", "").strip()
    if settings.key_variable and not (key and key.isascii() and key.isprintable()):
        raise PlantedError(
            f"The environment variable {settings.key_variable} holds no key. Set it, or drop 'key_variable'."
        )
    return key


class Endpoint:
    def __init__(self, settings: Helper, cache: Path) -> None:
        self._settings, self._cache, self._key = settings, cache, read_key(settings)
        self._url = (settings.url or "").rstrip("/").removesuffix("/chat/completions") + "/chat/completions"

    def reply(self, prompts: Sequence[str], limit: int) -> list[str | None]:
        """None stands for a reply that hit the token limit."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            distinct = list(dict.fromkeys(prompts))
            replies = dict(zip(distinct, pool.map(lambda prompt: self._cached(prompt, limit), distinct), strict=True))
        return [replies[prompt] for prompt in prompts]

    def _cached(self, prompt: str, limit: int) -> str | None:
        messages = [{"role": "user", "content": prompt}]
        body = json.dumps({"model": self._settings.model, "messages": messages, "temperature": 0, "max_tokens": limit})
        file = self._cache / f"{hashlib.sha256((self._url + body).encode()).hexdigest()}.json"
        if not file.exists():
            write_json(file, self._ask(body.encode()))
        return json.loads(file.read_bytes())

    def _ask(self, body: bytes) -> str | None:
        """No error quotes the server or keeps its cause, since a server may echo the key."""
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self._key}"} if self._key else {})
        for attempt in range(self._settings.retries + 1):
            time.sleep(min(_FIRST_WAIT * 2 ** (attempt - 1), 60) if attempt else 0)
            try:
                with build_opener(_NoRedirects).open(
                    Request(self._url, body, headers), None, self._settings.timeout
                ) as reply:
                    choice = json.load(reply)["choices"][0]
                text = (choice["message"]["content"] or "").strip()
                text = text.replace(self._key, "[key]") if self._key else text
                return None if choice.get("finish_reason") == "length" else text
            except HTTPError as error:
                fault = f"answers with status {error.code}"
                if error.code < 500 and error.code not in (408, 429):
                    break
            except (OSError, HTTPException) as error:
                fault = f"does not answer ({type(getattr(error, 'reason', error)).__name__})"
            except (ValueError, LookupError, TypeError, AttributeError):
                fault = "gives no chat completion"
                break
        raise PlantedError(f"{self._url} {fault}. Check the helper's 'url', 'model', key and 'timeout', and run again.")
