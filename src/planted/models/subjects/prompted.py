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
from planted.models.subjects.decisions import Predictions
from planted.models.subjects.decoding import Ids
from planted.models.subjects.endpoint import Messages, without_system_turn
from planted.models.subjects.text import TextSubject
from planted.progress import log

MIN_LABEL_SHARE = 0.05  # if less of the model's probability is on replies that begin with a label, they say little

_SLOT = re.compile(r"\{text\}|\{text_pair\}")
_MATCHES_NOTHING = "(?!)"
_MARK = "\ue000"  # a private-use character
_PLACEHOLDER = re.compile(f"{_MARK}([0-9]+){_MARK}")  # stands where a user's text spells out a special token


class Prompt:
    """A template with a slot {text} and, for pairs, {text_pair}. All other braces in it are plain text."""

    def __init__(self, template: str, system: str | None = None) -> None:
        if not isinstance(template, str) or "{text}" not in template:
            raise PlantedError("The template has no place for the text. Write {text} where it goes.")
        self.template = template
        self.system = system

    def messages(self, texts: Texts) -> Messages:
        """Returns the chat that asks about one text or one pair."""
        slots = ["{text}", "{text_pair}"] if "{text_pair}" in self.template else ["{text}"]
        if len(texts) != len(slots):
            raise PlantedError(
                "A pair of texts needs {text} and {text_pair} in the template, and one text only {text}."
            )
        text_of_slot = dict(zip(slots, texts, strict=True))
        content = _SLOT.sub(lambda slot: text_of_slot[slot[0]], self.template)
        user_turn = {"role": "user", "content": content}
        if self.system is None:
            return [user_turn]
        return [{"role": "system", "content": self.system}, user_turn]


class Labelled(TextSubject):
    """A prompted model that replies with one of some labels.

    Its logits are the log-probabilities of the labels, so its probabilities are shares among those.
    """

    link = "softmax"
    architecture = "prompted"

    def __init__(self, prompt: Prompt, labels: Sequence[Any]) -> None:
        """Refuses fewer than two labels, an empty one, and one that begins with all the words of another."""
        super().__init__()
        self.prompt = prompt
        self.labels = [str(label).strip() for label in labels]
        words_of = {label: _folded_words(label) for label in self.labels}
        if isinstance(labels, str) or len(self.labels) < 2 or not all(words_of.values()):
            raise PlantedError(f"The labels are {labels!r}. Give a list of two or more words or phrases.")
        for label, other in permutations(self.labels, 2):
            words = words_of[label]
            if words_of[other][: len(words)] == words:
                raise PlantedError(f"A reply that is '{other}' would count as '{label}' too. Reword one of them.")


def _folded_words(text: str) -> list[str]:
    return [text[start:end].casefold() for start, end in word_spans(text)]


def render_chat(tokenizer: Any, messages: Messages, **options: Any) -> str:
    """Applies a chat template. Where that refuses or drops a system message, the message joins the user's turn."""
    options |= {"tokenize": False, "add_generation_prompt": True}
    has_system_turn = len(messages) > 1
    if has_system_turn:
        with suppress(jinja2.TemplateError):
            rendered = tokenizer.apply_chat_template(messages, **options)
            without_system = tokenizer.apply_chat_template(messages[1:], **options)
            if rendered != without_system or messages[0]["content"] in rendered:
                return rendered
    try:
        return tokenizer.apply_chat_template(without_system_turn(messages), **options)
    except jinja2.TemplateError as error:
        raise PlantedError(f"The model's chat template fails ({first_line(error)}). Mend or remove it.") from error


class PromptedModel:
    """A local language model with a prompt, which goes through its chat template if it has one.

    `prefill` is the beginning of the reply, which the model continues.
    """

    def __init__(self, model: Causal, prompt: Prompt, prefill: str = "") -> None:
        self.model = model
        self.prompt = prompt
        self.prefill = prefill.rstrip(" ")
        self._special_token = _special_token_pattern(model.tokenizer)

    def ids(self, texts: Texts) -> Ids:
        """Returns the token ids of the whole prompt for one text or one pair.

        A special token that the user's text spells out is read as its characters, and so cannot end the turn.
        """
        tokenizer = self.model.tokenizer
        spelt_out: list[str] = []

        def to_placeholder(special_token: re.Match[str]) -> str:
            spelt_out.append(special_token[0])
            return f"{_MARK}{len(spelt_out) - 1}{_MARK}"

        safe_texts = tuple(self._special_token.sub(to_placeholder, text) for text in texts)
        rendered = self._render(safe_texts)
        # Pieces of the prompt alternate with the placeholders' numbers.
        pieces = _PLACEHOLDER.split(rendered) if spelt_out else [rendered]
        # A chat template writes the special tokens that begin a sequence itself.
        ids = self._tokenise(pieces[0], add_special_tokens=not tokenizer.chat_template)
        for number, piece in zip(pieces[1::2], pieces[2::2], strict=True):
            ids += self._tokenise(spelt_out[int(number)], split_special_tokens=True)
            ids += self._tokenise(piece)
        return ids or [tokenizer.bos_token_id or tokenizer.eos_token_id]

    def scores(self, texts: Sequence[Texts], endings: Sequence[Ids], whole: bool, keep: bool = False) -> np.ndarray:
        """Returns the (text, ending) log-probabilities of the reply's beginning. `Causal.scores` explains the flags."""
        prompts = [self.ids(text) for text in texts]
        with usual_state():
            is_first_call = self.model.shares_prefixes is None
            if is_first_call:  # one prompt is kept, since the template's beginning serves every text
                self.model.scores(prompts[:1], endings, whole, keep=True)
            return self.model.scores(prompts, endings, whole, keep)

    def _render(self, texts: Texts) -> str:
        """Returns the whole prompt as a string, up to where the model continues it."""
        messages = self.prompt.messages(texts)
        if self.model.tokenizer.chat_template:
            return render_chat(self.model.tokenizer, messages, enable_thinking=False) + self.prefill
        joined = "\n\n".join(message["content"] for message in messages)
        return joined + self.prefill if self.prefill else joined.rstrip(" ")

    def _tokenise(self, text: str, add_special_tokens: bool = False, split_special_tokens: bool = False) -> Ids:
        encoding = self.model.tokenizer(
            text, add_special_tokens=add_special_tokens, split_special_tokens=split_special_tokens, verbose=False
        )
        return list(encoding["input_ids"])


def _special_token_pattern(tokenizer: Any) -> re.Pattern[str]:
    """Returns a pattern that matches any of the tokenizer's special tokens, the longest first."""
    special_tokens = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
    longest_first = sorted(special_tokens, key=len, reverse=True)
    alternatives = "|".join(re.escape(token) for token in longest_first)
    return re.compile(alternatives or _MATCHES_NOTHING)


class Classifying(Labelled):
    """A local prompted model with labels.

    A label counts as it was given, capitalised and in lower case, each with and without a space before it.
    """

    def __init__(self, speaker: PromptedModel, labels: Sequence[Any]) -> None:
        super().__init__(speaker.prompt, labels)
        self.speaker = speaker
        self.precision = speaker.model.precision
        self.revision = speaker.model.revision
        self._keeps_prompts = False
        self._has_warned = False
        self._label_of_spelling = _label_spellings(speaker.model.tokenizer, self.labels)
        if len(set(self._label_of_spelling.values())) < len(self.labels):
            raise PlantedError("The model's tokenizer cannot tell two of the labels apart. Reword them.")

    def afresh(self) -> Self:
        self.speaker.model.forget()
        return super().afresh()

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        """Returns the logits of unperturbed examples, and keeps their prompts for their perturbations to build on."""
        self._keeps_prompts = True
        try:
            return super().outputs(examples)
        finally:
            self._keeps_prompts = False

    def confirm(self, examples: Sequence[Example]) -> None:
        """Warns, once, if the model hardly ever begins its reply to one of these examples with a label."""
        label_shares = np.exp(self.outputs(examples)).sum(axis=1)
        rarely_labelled = label_shares < MIN_LABEL_SHARE
        if rarely_labelled.any() and not self._has_warned:
            self._has_warned = True
            log.warning(
                "on %d of %d text(s), under 5%% of the model's replies begin with a label. Ask for one of the labels "
                "alone, or give a `prefill`.",
                rarely_labelled.sum(),
                len(examples),
            )

    def predict(self, texts: Sequence[Texts]) -> Predictions:
        """Returns the predictions for an audit. A chat model that would reply with no label has given no answer.

        A base model gives no replies, so it is always judged by its likeliest label.
        """
        predictions = super().predict(texts)
        if self.speaker.model.tokenizer.chat_template:
            unlabelled = np.exp(predictions.logits).sum(axis=1) < MIN_LABEL_SHARE
            predictions.logits[unlabelled] = np.nan
            predictions.decisions[unlabelled] = False
        return predictions

    def predict_edits(self, example: Example, texts: Sequence[Texts]) -> Predictions:
        """Returns the likeliest labels, however unlikely they are, since those are what is explained."""
        return super().predict(texts)

    def why_unanswered(self, texts: Texts) -> str:
        return "the reply hardly ever begins with a label (ask for one of the labels alone, or give a `prefill`)"

    def score(self, texts: list[Texts]) -> np.ndarray:
        """Returns the (text, label) log-probabilities, each summed over the label's spellings."""
        spellings = [list(ids) for ids in self._label_of_spelling]
        label_of_column = np.array(list(self._label_of_spelling.values()))
        log_probs = self.speaker.scores(texts, spellings, whole=True, keep=self._keeps_prompts)
        columns = []
        for label in range(len(self.labels)):
            columns.append(np.logaddexp.reduce(log_probs[:, label_of_column == label], axis=1))
        return np.column_stack(columns)


def _label_spellings(tokenizer: Any, labels: list[str]) -> dict[tuple[int, ...], int]:
    """Maps the token ids of each way to write a label to the label's index."""
    label_of_spelling = {}
    for index, label in enumerate(labels):
        capitalised = label[0].upper() + label[1:]
        for form in (label, capitalised, label.lower()):
            for spelling in (form, f" {form}"):
                ids = tokenizer(spelling, add_special_tokens=False)["input_ids"]
                label_of_spelling[tuple(ids)] = index
    return label_of_spelling


class Answering(TextSubject):
    """A local prompted model without labels.

    Its one output is the log-probability of the answer that it gives to the unperturbed text.
    """

    link = "identity"
    problem = "regression"
    architecture = "prompted"

    def __init__(self, speaker: PromptedModel, limit: int) -> None:
        """`limit` is the most tokens in an answer."""
        super().__init__()
        self.speaker = speaker
        self.precision = speaker.model.precision
        self.revision = speaker.model.revision
        self.labels = ["answer"]
        self._limit = limit
        self._answers: dict[Texts, Ids] = {}

    def afresh(self) -> Self:
        self.speaker.model.forget()
        subject = super().afresh()
        subject._answers = {}
        return subject

    def answer(self, texts: Texts) -> str:
        """Returns the model's greedy answer to one text or one pair."""
        return self.speaker.model.tokenizer.decode(self._answer_ids(texts), skip_special_tokens=True).strip()

    def name_of(self, example: Example, label: int) -> str:
        return f"the log-probability of the answer \u201c{self.answer(example.row.texts)}\u201d"

    def outputs(self, examples: Sequence[Example]) -> np.ndarray:
        """Returns the (example, 1) log-probability of the model's own answer to each example."""
        log_probs = []
        for example in examples:
            answer = self._answer_ids(example.row.texts)
            log_probs.append(self.speaker.scores([example.row.texts], [answer], whole=False, keep=True))
        return np.vstack(log_probs)

    def masked(self, examples: Sequence[Example], masks: Sequence[np.ndarray], filler: str) -> np.ndarray:
        """Returns the log-probability of each example's original answer under each of its keep-masks."""
        log_probs = []
        for example, keep_masks in zip(examples, masks, strict=True):
            variants = list(self.variants(example, keep_masks, filler))
            answer = self._answer_ids(example.row.texts)
            log_probs.append(self.speaker.scores(variants, [answer], whole=False))
        return np.vstack(log_probs)

    def predict_edits(self, example: Example, texts: Sequence[Texts]) -> Predictions:
        """Returns the log-probability of the example's original answer after each of these texts."""
        answer = self._answer_ids(example.row.texts)
        return self.with_decisions(texts, self.speaker.scores(texts, [answer], whole=False))

    def score(self, texts: list[Texts]) -> np.ndarray:
        raise PlantedError("A prompted model without labels has no prediction to test. Give it `labels`.")

    def _answer_ids(self, texts: Texts) -> Ids:
        """Returns the token ids of the greedy answer, which is generated only once for each text."""
        if texts not in self._answers:
            with usual_state():
                self._answers[texts] = self.speaker.model.answer(self.speaker.ids(texts), self._limit)
        return self._answers[texts]
