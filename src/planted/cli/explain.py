"""`planted explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from planted.cli.options import DeviceName, Encoding, Header, ModelName, SheetName, Text, dataset_of
from planted.errors import PlantedError, about
from planted.progress import warn_of


def explain(
    model: ModelName,
    texts: Annotated[list[str] | None, typer.Argument(metavar="TEXT...")] = None,
    data: Annotated[Path | None, typer.Option(help="A data file, in place of the texts.")] = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Take the texts two at a time.")] = False,
    method: Annotated[
        list[str] | None, typer.Option("--method", "--methods", help="A name or a verdict's folder, once for each.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="A label, by name or index. Left out, the predicted one.")] = None,
    against: Annotated[str | None, typer.Option(help="A second label, to set the target against.")] = None,
    level: Annotated[str, typer.Option(help="token, word or sentence.")] = "token",
    out: Annotated[list[Path] | None, typer.Option(help="A .parquet file for the table, or an .html page.")] = None,
    precision: Annotated[str, typer.Option(help="auto, fp32 or bf16.")] = "auto",
    seed: Annotated[int, typer.Option(help="For the methods that sample.")] = 0,
    device: DeviceName = "auto",
    text: Text = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    header: Header = None,
) -> None:
    """Show which words made a model say what it said."""
    given: Any = texts or []
    if bool(given) == bool(data) or (pairs and len(given) % 2):
        raise PlantedError("Give either texts or --data. With --pairs, give an even number of texts.")
    if against and not target:
        raise PlantedError("--against needs a --target. Name both labels.")
    for path in out or ():
        if path.suffix not in (".parquet", ".html") or path.is_dir() or (data and path.resolve() == data.resolve()):
            raise PlantedError(f"--out is {path}. Name a new file that ends in .parquet or .html.")
    from planted.data.frames import rows_of

    if data:
        given = _texts_in(dataset_of(data, text=text, encoding=encoding, sheet=sheet, header=header))
    elif pairs:
        given = list(zip(given[::2], given[1::2], strict=True))
    rows_of(given)  # it refuses bad texts before torch is imported
    from planted import api
    from planted.cli.heat import print_view
    from planted.store.files import record_of, write_table

    options: dict[str, Any] = {"precision": precision, "level": level, "seed": seed, "device": device}
    table = api.explain(
        model, given, method or None, target=[target, against] if target and against else target, **options
    )
    if not table:
        raise PlantedError("The model can run none of these methods. Leave --method out for some that it can.")
    print_view(view := api.show(table))
    for path in out or ():
        try:
            view.save(path) if path.suffix == ".html" else write_table(path, table, record_of(table))
        except OSError as error:
            raise PlantedError(f"Cannot write {path}: {error.strerror}. Name another --out.") from error
        print(f"Wrote {path}.")


def _texts_in(dataset: Any) -> list[tuple[Any, ...]]:
    """Every row, as it is."""
    from planted.data.columns import text_columns
    from planted.data.sources import read_sheets

    texts: list[tuple[Any, ...]] = []
    for _, origin, sheet in read_sheets(dataset):
        with about(origin):
            texts += zip(*(sheet[name] for name in text_columns(sheet, dataset.text)), strict=True)
        warn_of(origin, sheet.warnings)
    return texts
