"""Prints heat maps in a terminal."""

from rich.style import Style
from rich.text import Text

from planted.cli.terminal import plain_console, print_lines, print_table
from planted.escaping import printable
from planted.report.heat import View
from planted.report.heat_maps import HeatMap
from planted.report.templating import UNDERLINE_BELOW, tint
from planted.report.word_summary import Summary

_LISTED_PIECES = 5
_LISTED_CHARACTERS = 40  # of each piece
_QUOTED = 18  # characters on each side of a word
_UNREAD_STYLE = "dim strike"


def print_view(view: View) -> None:
    """Prints each text's heat maps. Under each map its top scores are written out, for output without colours."""
    console = plain_console()
    if console.color_system:
        legend = Text.assemble(("lowers the output", _score_style(-1)), " ", ("raises it", _score_style(1)))
        console.print(legend)
    if view.model and view.model.revision:
        console.print(f"Model: {printable(view.model.description)}.", soft_wrap=True)
    for text in view.texts:
        console.print(f"\nText {text.number}. {printable(text.heading)}", style="bold", soft_wrap=True)
        for heat_map in text.maps:
            method = heat_map.method if heat_map.signed else f"{heat_map.method} (unsigned)"
            console.print(Text.assemble(f"  {method}: ", _shaded_text(heat_map, text.truncated)))
            details = f"Warning, {heat_map.warning}." if heat_map.warning else _top_scores(heat_map)
            console.print(f"    {details}", soft_wrap=True)
            if heat_map.scores_only_some:
                print_lines(["    The other words were not scored."])
            if heat_map.claim:
                print_lines([f"    {heat_map.claim}"])
    if view.errors:
        print_lines(["", view.errors])
    if view.summary:
        _print_summary(view.summary)


def _print_summary(summary: Summary) -> None:
    """Prints a table of words for each class, and for the errors."""
    for group in summary.groups:
        print_lines(["", f"{group.title} ({group.texts:,} text(s), by {summary.method})"])
        rows = []
        for driver in group.drivers:
            example = driver.example
            quote = " ".join(f"{example.before[-_QUOTED:]}{example.word}{example.after[:_QUOTED]}".split())
            rows.append([driver.word, str(driver.drives), str(driver.held), f"{example.number}: {quote}"])
        print_table(["Word", "Drives", "Is in", "Example"], rows)


def _top_scores(heat_map: HeatMap) -> str:
    """Lists the few pieces whose scores are largest in magnitude, as in `'dull' -1.2, 'fine' +0.4`."""
    scored = [piece for piece in heat_map.pieces if piece.score != 0]
    scored.sort(key=lambda piece: -abs(piece.score))
    number_format = "+.3g" if heat_map.signed else ".3g"
    entries = []
    for piece in scored[:_LISTED_PIECES]:
        entries.append(f"{piece.text[:_LISTED_CHARACTERS]!r} {piece.score:{number_format}}")
    return ", ".join(entries)


def _shaded_text(heat_map: HeatMap, is_cut: bool) -> Text:
    """Returns the text with each piece shaded by its score, and with what the model did not read struck through."""
    shaded_lines = []
    for line in heat_map.lines:
        shaded = Text()
        shaded.append(printable(line.before), _UNREAD_STYLE)
        if is_cut and line.before.strip():
            shaded.append("[the model reads from here] ", "bold")
        for piece in line.pieces:
            shaded.append(printable(piece.gap))
            shaded.append(printable(piece.text), _score_style(heat_map.share(piece)))
        if is_cut and line.after.strip():
            shaded.append(" [the model reads up to here]", "bold")
        shaded.append(printable(line.after), _UNREAD_STYLE)
        shaded_lines.append(shaded)
    return Text(" ‖ ").join(shaded_lines)


def _score_style(share: float) -> Style:
    """Returns the terminal style for a score from -1 to 1. A clearly negative one is also underlined."""
    red, green, blue = tint(share)
    return Style(color="#000000", bgcolor=f"rgb({red},{green},{blue})", underline=share < UNDERLINE_BELOW)
