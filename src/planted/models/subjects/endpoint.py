"""An OpenAI-compatible chat endpoint, through the `openai` library. The key goes into one header, and nowhere else."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from planted.config.studies import Helper
from planted.errors import PlantedError
from planted.progress import log
from planted.store.files import write_json

_AT_ONCE = 4

Messages = list[dict[str, str]]


def read_key(settings: Helper) -> str:
    key = os.environ.get(settings.key_variable or "", "").strip()
    if settings.key_variable and not (key and key.isascii() and key.isprintable()):
        raise PlantedError(
            f"The environment variable {settings.key_variable} holds no key. Set it, or drop 'key_variable'."
        )
    return key


class Endpoint:
    def __init__(self, settings: Helper, cache: Path | None = None) -> None:
        """Answers are kept in the folder `cache` or, without one, in memory."""
        import openai  # the plan only reads the key

        self._model, self._cache, self._key = settings.model, cache, read_key(settings)
        self._url = (settings.url or "").rstrip("/").removesuffix("/chat/completions")
        self._client = openai.OpenAI(
            base_url=self._url,
            api_key=self._key or "none",  # or it would send OPENAI_API_KEY to any server
            default_headers=dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit),  # type: ignore[arg-type]
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self._known: dict[str, Any] = {}
        self._rejected: set[str] = set()
        self.calls = 0

    def reply(self, prompts: Sequence[str], limit: int) -> list[str | None]:
        """None stands for a reply that is cut off, refused or empty. It is asked for again in the next run."""

        def text(choice: Any) -> str | None:
            whole = choice.finish_reason not in ("length", "content_filter") and not choice.message.refusal
            return (whole and (choice.message.content or "").strip()) or None

        return self._all([[{"role": "user", "content": prompt}] for prompt in prompts], {"max_tokens": limit}, text)

    def tokens(self, chats: Sequence[Messages], limit: int, top: int) -> list[list[tuple[str, dict[str, float]]]]:
        """Each token of each reply, with the log-probabilities of the likeliest ones there."""

        def steps(choice: Any) -> list[tuple[str, dict[str, float]]]:
            if not (choice.logprobs and choice.logprobs.content and choice.logprobs.content[0].top_logprobs):
                what = "refuses to answer" if choice.message.refusal else "gives no log-probabilities"
                raise PlantedError(f"{self._url} {what}. Use a model and a server that give `top_logprobs` here.")
            return [
                (step.token, {each.token: each.logprob for each in [*step.top_logprobs[::-1], step]})
                for step in choice.logprobs.content
            ]

        return self._all(chats, {"max_tokens": limit, "logprobs": True, "top_logprobs": top}, steps)

    def _all(self, chats: Sequence[Messages], options: dict[str, Any], read: Callable[[Any], Any]) -> list[Any]:
        bodies = [json.dumps({"model": self._model, "messages": chat, "temperature": 0, **options}) for chat in chats]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            distinct = list(dict.fromkeys(bodies))
            found = dict(zip(distinct, pool.map(lambda body: self._cached(body, read), distinct), strict=True))
        return [found[body] for body in bodies]

    def _cached(self, body: str, read: Callable[[Any], Any]) -> Any:
        name = hashlib.sha256(f"{self._url}/chat/completions{body}".encode()).hexdigest()
        file = self._cache and self._cache / f"{name}.json"
        if found := json.loads(file.read_bytes()) if file and file.exists() else self._known.get(name):
            return found
        self.calls += 1
        found = self._ask(json.loads(body), read)
        found = found.replace(self._key, "[key]") if self._key and isinstance(found, str) else found
        if found and file:
            write_json(file, found)
        else:
            self._known[name] = found
        return found

    def _ask(self, body: dict[str, Any], read: Callable[[Any], Any]) -> Any:
        """No error quotes the server or keeps its cause, since a server may echo the key."""
        import openai

        sent = {key: value for key, value in body.items() if key not in self._rejected}
        sent |= {} if "max_tokens" in sent else {"max_completion_tokens": body["max_tokens"]}
        rejected = None
        try:
            return read(self._client.chat.completions.create(**sent).choices[0])
        except PlantedError:
            raise
        except openai.APIStatusError as error:
            fault = f"answers with status {error.status_code}"
            named = (key for key in ("max_tokens", "temperature") if key in sent and key in error.message)
            rejected = next(named, None) if error.status_code in (400, 422) else None
        except openai.APIConnectionError as error:
            fault = f"does not answer ({type(error.__cause__ or error).__name__})"
        except (openai.APIError, ValueError, LookupError, TypeError, AttributeError):
            fault = "gives no chat completion"
        if not rejected:
            raise PlantedError(f"{self._url} {fault}. Check its 'url', 'model', key and 'timeout', and run again.")
        if rejected == "temperature" and rejected not in self._rejected:
            log.warning("the endpoint takes no temperature, so its replies may differ from run to run")
        self._rejected.add(rejected)
        return self._ask(body, read)
