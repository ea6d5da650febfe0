"""The command `planted explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from planted.cli import options
from planted.errors import PlantedError


def explain(
    model: options.ModelName,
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
    precision: Annotated[str, typer.Option(help="fp32, or bf16. auto is fp32.")] = "auto",
    seed: Annotated[int, typer.Option(help="Seeds the methods that draw samples.")] = 0,
    threshold: options.Threshold = None,
    revision: options.Revision = None,
    device: options.DeviceName = "auto",
    text: options.Text = None,
    label: options.Label = None,
    labels: options.Labels = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    header: options.Header = None,
) -> None:
    """Show which words made a model say what it said."""
    texts = texts or []
    has_one_source = bool(texts) != bool(data)
    has_unpaired_text = pairs and len(texts) % 2 == 1
    if not has_one_source or has_unpaired_text:
        raise PlantedError("Give either texts or --data. With --pairs, give an even number of texts.")
    if against and not target:
        raise PlantedError("--against needs a --target. Name both labels.")
    outputs = [path.expanduser() for path in out or ()]
    _check_outputs(outputs, data)
    reading = {"text": text, "encoding": encoding, "sheet": sheet, "header": header}
    renamed = options.labels_from(labels)
    inputs = _read_texts(texts, pairs, data, reading)

    from planted.cli.heat import print_view
    from planted.cli.terminal import print_lines
    from planted.report.heat import View
    from planted.store.outputs import save_table
    from planted.verbs import explain as verb
    from planted.verbs.request import ModelRequest

    request = ModelRequest(model, device, options.threshold_from(threshold), revision)
    labels_to_explain = [target, against] if target and against else target
    table = verb.explain(
        request, inputs, method or None, precision, labels_to_explain, level, seed, options.label_from(label), renamed
    )
    if table.num_rows == 0:
        raise PlantedError("The model can run none of these methods. Leave --method out for some that it can.")
    view = View(table)
    print_view(view)
    for path in outputs:
        if path.suffix == ".html":
            view.save(path)
        else:
            save_table(path, table)
        print_lines([f"Wrote {path}."])


def _check_outputs(outputs: list[Path], data: Path | None) -> None:
    """Refuses, before any work, an output of an unknown format or one that would overwrite a file of the user's."""
    from planted.store.folders import files_at
    from planted.store.outputs import check_file

    inputs = list(files_at(str(data)).values()) if data else []
    for path in outputs:
        if path.suffix not in (".parquet", ".html"):
            raise PlantedError(f"--out is {path}. Name a new file that ends in .parquet or .html.")
        check_file(path, inputs)


def _read_texts(texts: list[str], pairs: bool, data: Path | None, reading: dict[str, Any]) -> Any:
    """Returns the texts, the pairs or the data file's tables. Faulty ones are refused before torch is imported."""
    from planted.config.load import dataset_at
    from planted.data.frames import read_text_tables, rows_of

    if data:
        return read_text_tables(dataset_at(data, **reading))
    inputs = list(zip(texts[::2], texts[1::2], strict=True)) if pairs else texts
    rows_of(inputs)  # only to check them
    return inputs
