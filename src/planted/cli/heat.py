"""Heat maps in a terminal."""

from rich.style import Style
from rich.text import Text

from planted.cli.terminal import plain_console
from planted.escaping import printable
from planted.report.heat import HeatMap, View
from planted.report.templating import tint

_TOP = 5


def print_view(view: View) -> None:
    """The top scores are also written out, for output without colours."""
    console = plain_console()
    if console.color_system:
        console.print(Text.assemble(("lowers the output", _style(-1)), " ", ("raises it", _style(1))))
    if view.model and view.model.revision:
        console.print(f"Model: {printable(view.model.description)}.", soft_wrap=True)
    for text in view.texts:
        console.print(f"\nText {text.number}. {printable(text.heading)}", style="bold", soft_wrap=True)
        for heat in text.maps:
            console.print(Text.assemble(f"  {heat.method}{'' if heat.signed else ' (unsigned)'}: ", _coloured(heat)))
            top = sorted((piece for piece in heat.pieces if piece.score), key=lambda piece: -abs(piece.score))[:_TOP]
            listed = ", ".join(f"{piece.text[:40]!r} {piece.score:{'+' * heat.signed}.3g}" for piece in top)
            console.print(f"    Warning, {heat.warning}." if heat.warning else f"    {listed}", soft_wrap=True)


def _coloured(heat: HeatMap) -> Text:
    lines = []
    for line in heat.lines:
        lines.append(text := Text().append(printable(line.before), "dim strike"))
        for piece in line.pieces:
            text.append(printable(piece.gap)).append(printable(piece.text), _style(heat.share(piece)))
        text.append(printable(line.after), "dim strike")
    return Text(" ‖ ").join(lines)


def _style(share: float) -> Style:
    return Style(color="#000000", bgcolor="rgb({},{},{})".format(*tint(share)), underline=share < -0.1)
