"""The words that drive each class, and the model's errors, across many explained texts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from planted.report.heat_maps import ExplainedText, HeatMap

FEWEST_TEXTS = 5
_DRIVING_SHARE = 0.5  # of a text's top score
_LISTED_WORDS = 10
_CONTEXT = 40  # characters on each side of an example's word


class Quote(NamedTuple):
    """A word where it stands in a text."""

    number: int  # of the text
    before: str
    word: str
    after: str
    score: float


class Driver(NamedTuple):
    """A word, with the number of a group's texts that it drives and that hold it."""

    word: str
    drives: int
    held: int
    example: Quote  # where it scores highest


class Group(NamedTuple):
    title: str
    texts: int
    drivers: list[Driver]


class Summary(NamedTuple):
    method: str
    groups: list[Group]


def summary_of(texts: Sequence[ExplainedText]) -> Summary | None:
    """Sums up the first signed method's heat maps. Returns None for a few texts, or if no word drives any."""
    signed = [heat_map.method for text in texts for heat_map in text.maps if heat_map.signed]
    if len(texts) < FEWEST_TEXTS or not signed:
        return None
    method = signed[0]
    wrong = [text for text in texts if text.is_wrong and text.explains_prediction]
    texts_by_title = {"Words that drive the wrong predictions": wrong}
    for target in sorted({text.target for text in texts}):
        texts_by_title[f"Words that drive {target}"] = [text for text in texts if text.target == target]
    groups = []
    for title, members in texts_by_title.items():
        drivers = _drivers(members, method)
        is_one_of_many = len(members) == 1 and members is not wrong and len(texts_by_title) > _LISTED_WORDS
        if drivers and not is_one_of_many:
            groups.append(Group(title, len(members), drivers))
    return Summary(method, groups) if groups else None


def _drivers(texts: Sequence[ExplainedText], method: str) -> list[Driver]:
    """Lists the words that drive most texts. A common word counts less for each text that holds it to no effect."""
    held: Counter[str] = Counter()
    quotes: defaultdict[str, list[Quote]] = defaultdict(list)
    for text in texts:
        for heat_map in text.maps:
            if heat_map.method == method and not heat_map.is_by_sentences:
                strongest = _strongest_quotes(heat_map, text.number)
                held.update(strongest.keys())
                top_score = max((quote.score for quote in strongest.values()), default=0)
                for word, quote in strongest.items():
                    if quote.score >= _DRIVING_SHARE * top_score > 0:
                        quotes[word].append(quote)
    drivers = []
    for word, driven in quotes.items():
        drivers.append(Driver(word, len(driven), held[word], max(driven, key=lambda quote: quote.score)))
    drivers.sort(key=lambda driver: (-(driver.drives**2) / driver.held, -driver.example.score))
    return drivers[:_LISTED_WORDS]


def _strongest_quotes(heat_map: HeatMap, number: int) -> dict[str, Quote]:
    """Returns each word of a text, in lower case, at the place where it scores highest. Punctuation is left out."""
    quotes: dict[str, Quote] = {}
    for text, word in heat_map.words():
        key = text[word.start : word.end].lower()
        is_stronger = key not in quotes or word.score > quotes[key].score
        if is_stronger and any(character.isalnum() for character in key):
            before = text[max(word.start - _CONTEXT, 0) : word.start]
            after = text[word.end : word.end + _CONTEXT]
            quotes[key] = Quote(number, before, text[word.start : word.end], after, word.score)
    return quotes
