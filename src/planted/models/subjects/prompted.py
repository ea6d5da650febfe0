"""Subjects that are a language model behind a prompt. Only the user's text is perturbed, by words or sentences."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any, Self

import jinja2
import numpy as np

from planted.data.rows import Texts
from planted.data.words import word_spans
from planted.errors import PlantedError, first_line
from planted.models.devices import usual_state
from planted.models.encoding import Example
from planted.models.subjects.causal import Causal
from planted.models.subjects.decoding import Ids
from planted.models.subjects.endpoint import Messages, without_system_turn
from planted.models.subjects.text import TextSubject
from planted.progress import log

_SLOTS = re.compile(r"\{text(_pair)?\}")
_MARK = "\ue000"  # a private character, which stands where a user's text spells out a special token
RARE = 0.05  # of the model's replies being a label


class Prompt:
    """All braces are text, but for those of the two slots."""

    def __init__(self, template: str, system: str | None = None) -> None:
        if not isinstance(template, str) or "{text}" not in template:
            raise PlantedError("The template has no place for the text. Write {text} where it goes.")
        self.template, self.system = template, system

    def messages(self, texts: Texts) -> Messages:
        """Returns the chat that asks about these texts."""
        if len(texts) != 1 + ("{text_pair}" in self.template):
            raise PlantedError(
                "A pair of texts needs {text} and {text_pair} in the template, and one text only {text}."
            )
        content = _SLOTS.sub(lambda slot: texts[bool(slot[1])], self.template)
        turns = {"system": self.system, "user": content}
        return [{"role": role, "content": said} for role, said in turns.items() if said is not None]


class Labelled(TextSubject):
    """Its logits are the log-probabilities of its labels, so its probabilities are shares among those."""

    link, architecture = "softmax", "prompted"

    def __init__(self, prompt: Prompt, labels: Sequence[Any]) -> None:
        super().__init__()
        self.prompt, self.labels = prompt, [str(label).strip() for label in labels]
        words = [[label[slice(*span)].casefold() for span in word_spans(label)] for label in self.labels]
        if isinstance(labels, str) or len(words) < 2 or not all(words):
            raise PlantedError(f"The labels are {labels!r}. Give a list of two or more words or phrases.")
        for (short, first), (long, second) in permutations(zip(words, self.labels, strict=True), 2):
            if long[: len(short)] == short:
                raise PlantedError(f"A reply that is '{second}' would count as '{first}' too. Reword one of them.")


def render_chat(tokenizer: Any, messages: Messages, **options: Any) -> str:
    """Applies a chat template. Where that refuses or drops a system message, the message joins the user's turn."""
    options |= {"tokenize": False, "add_generation_prompt": True}
    if len(messages) > 1:
        with suppress(jinja2.TemplateError):
            rendered = tokenizer.apply_chat_template(messages, **options)
            if rendered != tokenizer.apply_chat_template(messages[1:], **options) or messages[0]["content"] in rendered:
                return rendered
    try:
        return tokenizer.apply_chat_template(without_system_turn(messages), **options)
    except jinja2.TemplateError as error:
        raise PlantedError(f"The model's chat template fails ({first_line(error)}). Mend or remove it.") from error


class PromptedModel:
    """A model here, with its chat template. One that has none reads the prompt as it is."""

    def __init__(self, model: Causal, prompt: Prompt, prefill: str = "") -> None:
        self.model, self.prompt, self.prefill = model, prompt, prefill.rstrip(" ")
        special = {each.content for each in model.tokenizer.added_tokens_decoder.values() if each.special}
        self._special = re.compile("|".join(map(re.escape, sorted(special, key=len, reverse=True))) or "(?!)")

    def ids(self, texts: Texts) -> Ids:
        """A special token that the user's text spells out is read as its characters, and so cannot end the turn."""
        tokenizer, spelt = self.model.tokenizer, list[str]()

        def hidden(found: re.Match[str]) -> str:
            spelt.append(found[0])
            return f"{_MARK}{len(spelt) - 1}{_MARK}"

        def encoded(text: str, first: bool, split: bool = False) -> Ids:
            start = first and not tokenizer.chat_template
            return tokenizer(text, add_special_tokens=start, split_special_tokens=split, verbose=False)["input_ids"]

        messages = self.prompt.messages(tuple(self._special.sub(hidden, text) for text in texts))
        whole = "\n\n".join(each["content"] for each in messages)
        if tokenizer.chat_template:
            whole = render_chat(tokenizer, messages, enable_thinking=False)
        whole = whole + self.prefill if tokenizer.chat_template or self.prefill else whole.rstrip(" ")
        parts = re.split(f"{_MARK}([0-9]+){_MARK}", whole) if spelt else [whole]
        pieces = (
            encoded(spelt[int(part)], False, True) if at % 2 else encoded(part, not at) for at, part in enumerate(parts)
        )
        return [token for piece in pieces for token in piece] or [tokenizer.bos_token_id or tokenizer.eos_token_id]

    def scores(self, texts: Sequence[Texts], endings: Sequence[Ids], whole: bool, keep: bool = False) -> np.ndarray:
        with usual_state():
            if self.model.shares is None:  # the template's beginning serves every text
                self.model.scores([self.ids(texts[0])], endings, whole, keep=True)
            return self.model.scores(list(map(self.ids, texts)), endings, whole, keep)


class Classifying(Labelled):
    """A label counts as given, capitalised and in lower case, with and without a space before it."""

    def __init__(self, speaker: PromptedModel, labels: Sequence[Any]) -> None:
        super().__init__(speaker.prompt, labels)
        self.speaker, self.precision, self.revision = speaker, speaker.model.precision, speaker.model.revision
        self._intact = self._warned = False
        tokenizer = speaker.model.tokenizer
        self._spellings = {
            tuple(tokenizer(space + form, add_special_tokens=False)["input_ids"]): at
            for at, label in enumerate(self.labels)
            for form in (label, label[0].upper() + label[1:], label.lower())
            for space in ("", " ")
        }
        if len({*self._spellings.values()}) < len(self.labels):
            raise PlantedError("The model's tokenizer cannot tell two of the labels apart. Reword them.")

    def afresh(self) -> Self:
        self.speaker.model.forget()
        return super().afresh()

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        self._intact = True
        try:
            return super().outputs(examples)
        finally:
            self._intact = False

    def confirm(self, examples: Sequence[Example]) -> None:
        rare = np.exp(self.outputs(examples)).sum(axis=1) < RARE
        if rare.any() and not self._warned:
            self._warned = True
            message = "on %d of %d text(s), under 5%% of the model's replies begin with a label"
            log.warning(f"{message}. Ask for one of the labels alone, or give a `prefill`.", rare.sum(), len(rare))

    def score(self, texts: list[Texts]) -> np.ndarray:
        found = self.speaker.scores(texts, list(map(list, self._spellings)), whole=True, keep=self._intact)
        owners = np.array(list(self._spellings.values()))
        return np.column_stack([np.logaddexp.reduce(found[:, owners == at], axis=1) for at in range(len(self.labels))])


class Answering(TextSubject):
    """Its one output is the log-probability of the answer that it gives to the intact text."""

    link, problem, architecture = "identity", "regression", "prompted"

    def __init__(self, speaker: PromptedModel, limit: int) -> None:
        super().__init__()
        self.speaker, self.precision, self.labels = speaker, speaker.model.precision, ["answer"]
        self.revision = speaker.model.revision
        self._limit, self._answers = limit, dict[Texts, Ids]()

    def afresh(self) -> Self:
        self.speaker.model.forget()
        subject = super().afresh()
        subject._answers = {}
        return subject

    def answer(self, texts: Texts) -> str:
        return self.speaker.model.tokenizer.decode(self._answer(texts), skip_special_tokens=True).strip()

    def name_of(self, example: Example, label: int) -> str:
        return f"the log-probability of the answer \u201c{self.answer(example.row.texts)}\u201d"

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        texts = (example.row.texts for example in examples)
        return np.vstack([self.speaker.scores([each], [self._answer(each)], False, keep=True) for each in texts])

    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        return np.vstack(
            [
                self.speaker.scores(
                    list(self.variants(example, each, filler)), [self._answer(example.row.texts)], False
                )
                for example, each in zip(examples, masks, strict=True)
            ]
        )

    def score(self, texts: list[Texts]) -> np.ndarray:
        raise PlantedError("A prompted model without labels has no prediction to test. Give it `labels`.")

    def _answer(self, texts: Texts) -> Ids:
        if texts not in self._answers:
            with usual_state():
                self._answers[texts] = self.speaker.model.answer(self.speaker.ids(texts), self._limit)
        return self._answers[texts]
