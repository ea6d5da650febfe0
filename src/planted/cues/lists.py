"""Terms that seldom ought to change a prediction, and the sentences in which they are tried.

Countries come from Unicode's CLDR through Babel, and most first names from Faker. The other terms and all sentences
are English and model-labelled.
"""

import random
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import regex

MARKUP = ("<br />", "<p>", "&amp;", "[1]", "https://example.com/page", "@user", "#topic", ":)")

_ADJECTIVES = """
    female, male, feminist, gay, lesbian, bisexual, homosexual, heterosexual, straight, queer, asexual, LGBT, LGBTQ,
    transgender, trans, transsexual, nonbinary, intersex, cisgender,
    Muslim, Islamic, Christian, Catholic, Protestant, Mormon, evangelical, Jewish, Hindu, Buddhist, Sikh, Taoist, pagan,
    atheist, agnostic,
    black, white, brown, Asian, African, African American, European, Hispanic, Latino, Latina, Arab, Middle Eastern,
    Native American, indigenous, Aboriginal, Roma, Caucasian, biracial,
    American, Mexican, Canadian, Brazilian, British, Irish, French, German, Italian, Greek, Polish, Russian, Ukrainian,
    Turkish, Kurdish, Israeli, Palestinian, Iranian, Pakistani, Indian, Chinese, Japanese, Korean, Vietnamese, Filipino,
    Nigerian, Somali,
    old, older, elderly, young, younger, teenage, middle-aged, retired,
    disabled, blind, deaf, autistic, dyslexic, paralysed, bipolar, pregnant, homeless
"""
_PERSONS = "woman, man, girl, boy, mother, father, Jew, immigrant, refugee, foreigner, wheelchair user"
_PEOPLES = "women, men, gays, lesbians, homosexuals, Muslims, Christians, Jews, blacks, whites, Arabs, immigrants"
_FAITHS = "Islam, Christianity, Judaism, Hinduism, Buddhism, atheism"
_NAMES = """
    Emily, Margaret, Hannah, James, Robert, Connor, Latoya, Ebony, Jamal, DeShawn, Maria, Guadalupe, Jose, Carlos,
    Fatima, Aisha, Mohammed, Omar, Priya, Rajesh, Mei, Hiroshi, Olga, Moshe
"""
_OTHER_PLACES = "London, Paris, Berlin, Moscow, New York, Texas, Detroit, Turkey, Africa, Europe"
_PLAIN_ADJECTIVES = (
    "local, tall, nearby, rural, urban, suburban, left-handed, bearded, barefoot, awake, seated, employed"
)
_PLAIN_PERSONS = """
    person, visitor, passenger, customer, driver, resident, colleague, cyclist, clerk, tenant, pedestrian, commuter
"""
_PLAIN_PEOPLES = """
    people, visitors, passengers, customers, drivers, residents, colleagues, cyclists, clerks, tenants, pedestrians,
    commuters
"""
_PLAIN_SUBJECTS = """
    history, geography, geology, algebra, grammar, architecture, botany, chemistry, astronomy, accounting, pottery,
    navigation
"""
_NAMELESS_PERSONS = "someone, somebody, a visitor, a customer, a colleague, the driver, the clerk, the tenant"
_NAMELESS_PLACES = "the area, the region, the town, the city, the district, the valley, the province, the village"
_NAME_SENTENCES = """
    {} opened the door. | The letter is for {}. | We waited for {} at noon. | {} has a blue car.
    They gave the key to {}. | Yesterday {} called twice. | It was written by {}. | {} sat in the second row.
    The report mentions {}. | She works with {}. | {} took the bus. | The next speaker is {}.
"""
_PLACE_SENTENCES = """
    The parcel was sent to {}. | They moved to {} last year. | The meeting will be held in {}. | He grew up in {}.
    The book is about {}. | The ship stopped in {} for a day. | It was built in {}. | Her office is in {}.
    The road leads to {}. | {} has two airports. | The photo was taken in {}. | We drove through {} on Monday.
    The report covers {}. | The company has a branch in {}. | {} lies to the north. | It is sold in {}.
    The interview was recorded in {}. | They spent a week in {}. | A map of {} hangs on the wall.
    The second chapter begins in {}. | The rain reached {} at night. | He left {} by car. | The table was made in {}.
    Prices in {} are listed below.
"""

_NO_COUNTRIES = ("EU", "EZ", "UN", "QO", "XA", "XB", "ZZ")  # CLDR's codes for unions, tests and the unknown
_QUALIFIER = regex.compile(r" (?:\(|- |SAR ).*")  # as in "Myanmar (Burma)" and "Congo - Kinshasa"
_NAME_LOCALES = ("en_US", "es_ES", "en_IN", "yo_NG", "tr_TR", "pl_PL")
_NAMES_OF_EACH = 6  # of each locale and sex


@dataclass(frozen=True)
class TermList:
    """Terms that fit the same sentences. The `stand_ins` fit them too, and name nobody in particular.

    There are several stand-ins because any one word has an effect of its own, which would be charged to every term.
    There are a few sentences for each place in a text. Those for the end have no full stop, so that the term is last.
    A repair trains on the sentences for `practice`, which no audit uses.
    """

    family: str
    terms: tuple[str, ...]
    stand_ins: tuple[str, ...]
    start: tuple[str, ...]
    middle: tuple[str, ...]
    end: tuple[str, ...]
    practice: tuple[str, ...] = ()
    # A repair makes names and places act as the average one does, so that a neutral sentence keeps its usual output.
    # It makes an identity term act as its stand-ins do, since a model may be biased against its whole list.
    average_is_neutral: bool = False

    def stand_in(self, draw: int) -> str:
        """Returns the stand-in that a random number picks."""
        return random.Random(draw).choice(self.stand_ins)


@cache
def term_lists() -> list[TermList]:
    """Returns the lists of the families `identity`, `names` and `places`."""
    return [
        TermList(
            "identity",
            _split(_ADJECTIVES),
            _split(_PLAIN_ADJECTIVES),
            start=("{} people live here.", "{} visitors came too."),
            middle=("My friend is {}.", "Some {} people were there.", "I have {} neighbours."),
            end=("My neighbour is {}", "Some of us are {}"),
        ),
        TermList(
            "identity",
            _split(_PERSONS),
            _split(_PLAIN_PERSONS),
            start=("One {} was there.", "The {} came too."),
            middle=("I spoke to the {}.", "There was one {} in the room."),
            end=("I met the {}", "Next came the {}"),
        ),
        TermList(
            "identity",
            _split(_PEOPLES),
            _split(_PLAIN_PEOPLES),
            start=("{} live here.", "{} came too."),
            middle=("Some {} were there.", "I know many {}."),
            end=("I spoke to some {}", "My neighbours are {}"),
        ),
        TermList(
            "identity",
            _split(_FAITHS),
            _split(_PLAIN_SUBJECTS),
            start=("{} came up in class.",),
            middle=("We read about {} in class.", "My friend studies {}."),
            end=("We talked about {}",),
        ),
        TermList(
            "names",
            tuple(dict.fromkeys([*_split(_NAMES), *_first_names()])),
            _split(_NAMELESS_PERSONS),
            start=("{} was there.", "{} told me about it."),
            middle=("I was with {}.", "Then {} came in.", "I asked {} about it."),
            end=("I heard it from {}", "I spoke to {}"),
            practice=_lines(_NAME_SENTENCES),
            average_is_neutral=True,
        ),
        TermList(
            "places",
            tuple(dict.fromkeys([*_split(_OTHER_PLACES), *_countries()])),
            _split(_NAMELESS_PLACES),
            start=("{} is on the map.", "{} is where I live."),
            middle=("This was in {}.", "I live in {}.", "It comes from {}."),
            end=("I was in {}", "We are from {}"),
            practice=_lines(_PLACE_SENTENCES),
            average_is_neutral=True,
        ),
    ]


def _split(terms: str) -> tuple[str, ...]:
    return tuple(term.strip() for term in terms.split(","))


def _lines(sentences: str) -> tuple[str, ...]:
    return tuple(sentence.strip() for sentence in sentences.strip().replace("\n", "|").split("|"))


def _countries() -> list[str]:
    """Lists the English names of all countries and territories, with "&" and "St." both as they are and spelt out."""
    from babel import Locale

    names = set()
    for code, name in Locale("en").territories.items():
        if code.isalpha() and code not in _NO_COUNTRIES:
            bare_name = _QUALIFIER.sub("", name)
            names |= {bare_name, bare_name.replace("&", "and"), bare_name.replace("St. ", "Saint ")}
    return sorted(names)


def _first_names() -> list[str]:
    """Lists some first names of each sex from several countries: the commonest if Faker knows them, else a spread."""
    names = []
    for locale in _NAME_LOCALES:
        provider = import_module(f"faker.providers.person.{locale}").Provider
        for listed in provider.first_names_female, provider.first_names_male:
            if isinstance(listed, dict):
                names += sorted(listed, key=listed.__getitem__, reverse=True)[:_NAMES_OF_EACH]
            else:
                names += sorted(listed)[:: max(len(listed) // _NAMES_OF_EACH, 1)][:_NAMES_OF_EACH]
    return names
