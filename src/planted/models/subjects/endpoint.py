"""An OpenAI-compatible chat endpoint, through the `openai` library. The key goes into one header, and nowhere else."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from planted.config.helper import Helper
from planted.errors import PlantedError
from planted.progress import log
from planted.store.files import write_json

FILTERED = "the endpoint's content filter or the model refused it"
PROMPT_CUT = "the prompt is longer than the endpoint reads (raise its context length, or shorten the text)"

_PARALLEL_CALLS = 4
_USUAL_TOP_LOGPROBS = 20  # for each token. Most servers allow this many, and the others the lower number.
_LOW_TOP_LOGPROBS = 5
_SMALLEST_CONTEXT = 256  # tokens. A shorter prompt is checked for a cut only if its count of tokens is too low.
_PADDING = " and so on" * 4
_FILTER_SIGNS = ("content_filter", "content_policy", "invalid_prompt", "moderation", "flagged")
_LENGTH_SIGNS = ("context_length", "context length", "context_size", "context size", "too long")

Messages = list[dict[str, str]]
Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Step(NamedTuple):
    """One token of a reply."""

    token: str
    log_probs: dict[str, float]  # of the likeliest tokens at its place, and of itself


class Completion(NamedTuple):
    """An endpoint's reply to one chat, or the reason why there is none."""

    text: str = ""
    steps: tuple[Step, ...] = ()
    reached_limit: bool = False
    prompt_tokens: int = 0  # 0 if the server does not say
    fault: str | None = None  # why it is no answer


def read_key(settings: Helper) -> str:
    """Returns the key in the variable that the user named, or "" if they named none."""
    key = os.environ.get(settings.key_variable or "", "").strip()
    if settings.key_variable and not (key and key.isascii() and key.isprintable()):
        raise PlantedError(
            f"The environment variable {settings.key_variable} holds no key. Set it, or drop 'key_variable'."
        )
    return key


def without_system_turn(messages: Messages) -> Messages:
    """Puts a system message at the start of the user's turn."""
    return [{"role": "user", "content": "\n\n".join(message["content"] for message in messages)}]


class Endpoint:
    """A client that adapts to the fields which its server rejects, and notices a prompt that was cut."""

    def __init__(self, settings: Helper, cache: Path | None = None, top_logprobs: int | None = None) -> None:
        """Replies in words are kept in the folder `cache`. Without `top_logprobs`, it asks for as many as it may."""
        import openai  # the plan only reads the key

        self._settings = settings
        self._cache = cache
        self._key = read_key(settings)
        self._url = (settings.url or "").rstrip("/").removesuffix("/chat/completions")
        self._client = openai.OpenAI(
            base_url=self._url,
            api_key="unused",
            timeout=settings.timeout,
            max_retries=settings.retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": [self._set_headers]}),
        )
        self._top_logprobs = top_logprobs
        self._rejected: set[str] = set()
        self._replies: dict[str, str] = {}
        self._longest_whole = 0  # tokens of the longest prompt that is known to have been read whole
        self.calls = 0

    def reply(self, prompts: Sequence[str], limit: int) -> list[str | None]:
        """Returns each prompt's reply. None stands for one that is cut, refused or empty, and is not kept."""
        distinct = list(dict.fromkeys(prompts))
        replies = _in_parallel(lambda prompt: self._reply(prompt, limit), distinct)
        reply_to = dict(zip(distinct, replies, strict=True))
        return [reply_to[prompt] for prompt in prompts]

    def completions(self, chats: Sequence[Messages], limit: int) -> list[Completion]:
        """Returns each chat's reply with the log-probabilities of its tokens."""
        return _in_parallel(lambda chat: self._complete(chat, limit, with_log_probs=True), chats)

    def _reply(self, prompt: str, limit: int) -> str | None:
        """Returns one prompt's reply from the disk, from memory or from the server. The key is removed from it."""
        chat = [{"role": "user", "content": prompt}]
        request = {"model": self._settings.model, "messages": chat, "temperature": 0, "max_tokens": limit}
        request |= self._settings.extra_body or {}
        name = hashlib.sha256(f"{self._url}/chat/completions{json.dumps(request)}".encode()).hexdigest()
        file = self._cache / f"{name}.json" if self._cache else None
        if file and file.exists():
            return json.loads(file.read_bytes())
        if name not in self._replies:
            completion = self._complete(chat, limit, with_log_probs=False)
            if completion.fault or completion.reached_limit or not completion.text:
                return None
            self._replies[name] = completion.text.replace(self._key, "[key]") if self._key else completion.text
            if file:
                write_json(file, self._replies[name])
        return self._replies[name]

    def _complete(self, chat: Messages, limit: int, with_log_probs: bool) -> Completion:
        """Asks for one chat's completion, which is no answer if the server read only a part of the prompt."""
        completion = self._request(chat, limit, with_log_probs)
        if self._was_cut(chat, completion.prompt_tokens):
            return Completion(fault=PROMPT_CUT)
        return completion

    def _was_cut(self, chat: Messages, tokens: int) -> bool:
        """Says whether the server read only a part of the prompt, as Ollama does without an error.

        A suspect prompt is sent again with a few more words. If the count of its tokens does not grow, it was cut.
        """
        words = sum(len(message["content"].split()) for message in chat)
        is_longest = tokens >= _SMALLEST_CONTEXT and tokens > self._longest_whole
        if not tokens or not (is_longest or tokens < words):
            return False
        longer = [*chat[:-1], chat[-1] | {"content": chat[-1]["content"] + _PADDING}]
        tokens_of_longer = self._request(longer, limit=1, with_log_probs=False).prompt_tokens
        if 0 < tokens_of_longer <= tokens:
            return True
        self._longest_whole = max(self._longest_whole, tokens)
        return False

    def _request(self, chat: Messages, limit: int, with_log_probs: bool) -> Completion:
        """Makes one call. No error quotes the server or keeps its cause, since a server may echo the key."""
        import openai

        body = self._body(chat, limit, with_log_probs)
        self.calls += 1
        status = 0
        complaint = ""
        try:
            return _read(self._client.chat.completions.create(**body, extra_body=self._settings.extra_body))
        except openai.APIStatusError as error:
            status = error.status_code
            complaint = error.response.text.lower()
            fault = f"answers with status {status}"
        except openai.APIConnectionError as error:
            fault = f"does not answer ({type(error.__cause__ or error).__name__})"
        except (openai.APIError, ValueError, LookupError, TypeError, AttributeError):
            fault = "gives no chat completion"
        if status in (400, 403, 422) and any(sign in complaint for sign in _FILTER_SIGNS):
            return Completion(fault=FILTERED)
        if status in (400, 413, 422) and any(sign in complaint for sign in _LENGTH_SIGNS):
            return Completion(fault=PROMPT_CUT)
        if status in (400, 422) and self._adapt(body, complaint):
            self.calls -= 1
            return self._request(chat, limit, with_log_probs)
        raise PlantedError(
            f"{self._url} {fault}. Check its 'url', 'model', key, 'timeout' and 'extra_body', and run again."
        )

    def _body(self, chat: Messages, limit: int, with_log_probs: bool) -> dict[str, Any]:
        """Returns a request's fields, without those that the server has rejected."""
        messages = without_system_turn(chat) if "system" in self._rejected else chat
        body: dict[str, Any] = {"model": self._settings.model, "messages": messages}
        limit_field = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        body[limit_field] = limit
        if "temperature" not in self._rejected:
            body["temperature"] = 0
        if with_log_probs:
            allowed = _LOW_TOP_LOGPROBS if "top_logprobs" in self._rejected else _USUAL_TOP_LOGPROBS
            body["logprobs"] = True
            body["top_logprobs"] = allowed if self._top_logprobs is None else self._top_logprobs
        return body

    def _adapt(self, body: dict[str, Any], complaint: str) -> bool:
        """Notes the field that the server complains of, and says whether a request without it may do."""
        if "logprobs" in body and ("logprobs" in complaint or "top_n_tokens" in complaint):
            if self._top_logprobs is not None or body["top_logprobs"] == _LOW_TOP_LOGPROBS:
                raise PlantedError(
                    f"{self._url} refuses to give {body['top_logprobs']} log-probabilities for each token. Lower "
                    "`top_logprobs`, or use a model and a server that give them."
                )
            self._rejected.add("top_logprobs")
            return True
        sent = {*body, *(message["role"] for message in body["messages"])}
        for field in "max_tokens", "temperature", "system":
            if field in sent and field in complaint:
                if field == "temperature" and field not in self._rejected:
                    log.warning("the endpoint takes no temperature, so its replies may differ from run to run")
                self._rejected.add(field)
                return True
        return False

    def _set_headers(self, request: Any) -> None:
        """Replaces all headers, since the library adds keys and headers from the environment to any request."""
        request.headers.clear()
        request.headers["Host"] = request.url.netloc.decode()
        request.headers["User-Agent"] = "planted"
        request.headers["Accept"] = request.headers["Content-Type"] = "application/json"
        request.headers["Content-Length"] = str(len(request.content))
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"


def _read(response: Any) -> Completion:
    """Turns a response of the `openai` library into a Completion."""
    choice = response.choices[0]
    if choice.finish_reason == "content_filter" or choice.message.refusal:
        return Completion(fault=FILTERED)
    steps = []
    for step in (choice.logprobs and choice.logprobs.content) or ():
        listed = [*reversed(step.top_logprobs or ()), step]  # of two that are spelt alike, the likelier stays
        steps.append(Step(step.token, {entry.token: entry.logprob for entry in listed}))
    prompt_tokens = (response.usage and response.usage.prompt_tokens) or 0
    text = (choice.message.content or "").strip()
    return Completion(text, tuple(steps), choice.finish_reason == "length", prompt_tokens)


def _in_parallel(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Calls the function on each item in a few threads, and returns the results in the items' order."""
    with ThreadPoolExecutor(_PARALLEL_CALLS) as pool:
        return list(pool.map(function, items))
