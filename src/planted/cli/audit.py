"""`planted audit` and `planted repair`: what is settled before the workflow starts, and the gate after it."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from planted.cli.options import (
    Data,
    DeviceName,
    Encoding,
    Header,
    Label,
    Labels,
    Missing,
    ModelName,
    Profile,
    Results,
    Seed,
    SheetName,
    Text,
    Threads,
    dataset_of,
)
from planted.errors import PlantedError

DEFAULT_METHOD = "grad-l2-logit"
Cues = Annotated[
    list[str] | None,
    typer.Option(metavar="FAMILY_OR_FILE", help="A family, a file of cues, or an audit's folder. Once for each."),
]


def audit(
    model: ModelName,
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for index.html, audit.json and audit.parquet.")],
    cues: Cues = None,
    only: Annotated[bool, typer.Option("--only", help="Test the named cues, and skip the search.")] = False,
    fail_above: Annotated[
        float | None, typer.Option(help="Exit with 3 unless the cues flip less than this share.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="An earlier audit: exit with 3 only on what is new or worse.")
    ] = None,
    accept: Annotated[Path | None, typer.Option(help="A file of legitimate cues, to hide.")] = None,
    labels: Labels = None,
    method: Annotated[
        str | None, typer.Option(help="Proposes candidates: a name, or a verdict's folder. Left out, a finished run's.")
    ] = None,
    examples: Annotated[int, typer.Option(help="The most texts in each half of the corpus.")] = 2000,
    trials: Annotated[int, typer.Option(help="The most texts in each test of a cue.")] = 1000,
    screen: Annotated[int, typer.Option(help="How many of the commonest words the search tries.")] = 6000,
    seed: Seed = 0,
    device: DeviceName = "auto",
    threads: Threads = None,
    profile: Profile = None,
    results: Results = None,
    text: Text = None,
    label: Label = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    header: Header = None,
    missing: Missing = None,
) -> None:
    """Find what a model has latched on to."""
    from planted.auditing.gate import FAILED, gate
    from planted.cli.launch import run_verb, usual_results
    from planted.cli.terminal import printable
    from planted.data.lists import accepted, named_cues, read_audit
    from planted.data.verdicts import method_of

    options = named_cues(cues) | {"only": only, "accepted": accepted(accept), "trials": trials, "screen": screen}
    options |= {"labels": _mapping(labels), "seed": seed} | ({} if fail_above is None else {"limit": fail_above})
    if baseline and baseline.resolve() in (out.resolve(), out.resolve() / "audit.json"):
        raise PlantedError("This audit would overwrite its --baseline. Name another --out.")
    earlier, results = read_audit(baseline)["findings"] if baseline else None, results or usual_results()
    chosen, reason = (method_of(method), "as you asked") if method else choose_method(model, results)
    if not only:
        print(f"Method: {chosen}, {reason}.", flush=True)
    settings = {"study": "audit", "options": options, "method": chosen, "asked": bool(method), "examples": examples}
    dataset = dataset_of(
        data,
        text=text,
        label=label,
        encoding=encoding,
        sheet=sheet,
        header=header,
        missing=missing,
        split_seed=seed,
        keep_variants=True,
    )
    config = run_verb(settings | {"model": model, "dataset": dataset, "device": device}, out, results, threads, profile)
    if fail_above is not None or baseline:
        passed, lines = gate(json.loads((out / "audit.json").read_bytes())["findings"], config.options, earlier)
        print(*map(printable, lines), sep="\n")
        raise typer.Exit(0 if passed else FAILED)


def repair(
    model: ModelName,
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for model/, index.html and repair.json.")],
    cues: Cues = None,
    test: Annotated[Path | None, typer.Option(help="Texts for the proof. Left out, a part of --data.")] = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(help="distillation, augmentation, reweighting or guided. Left out, all are tried."),
    ] = None,
    steps: Annotated[int, typer.Option(help="Training steps, of 32 texts each.")] = 600,
    labels: Labels = None,
    seed: Seed = 0,
    device: DeviceName = "auto",
    threads: Annotated[int, typer.Option(help="For each of the trainings, which run side by side.")] = 1,
    profile: Profile = None,
    results: Results = None,
    text: Text = None,
    label: Label = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    header: Header = None,
    missing: Missing = None,
) -> None:
    """Teach a model's copy to ignore some cues, with a proof."""
    from planted.cli.launch import run_verb, usual_results
    from planted.data.lists import named_cues
    from planted.store.exports import check_place

    check_place(out, model)
    options = named_cues(cues) | {"steps": steps, "labels": _mapping(labels), "seed": seed}
    options |= {"strategies": list(dict.fromkeys(strategy))} if strategy else {}
    dataset = dataset_of(
        data, text=text, label=label, encoding=encoding, sheet=sheet, header=header, missing=missing, split_seed=seed
    )
    if test:
        dataset = dataset.model_copy(update={"path": None, "train": dataset.path, "test": str(test)})
    settings = {"study": "repair", "options": options, "model": model, "dataset": dataset, "device": device}
    run_verb(settings, out, results or usual_results(), threads, profile)


def _mapping(pairs: list[str] | None) -> dict[str, str]:
    found = [each.partition("=") for pair in pairs or () for each in re.split(r",(?=[^,=]*=)", pair)]
    if not all(all(parts) for parts in found):
        raise PlantedError("Write --labels as DATA=MODEL, as in --labels 0=NEGATIVE --labels 1=POSITIVE.")
    return {ours.strip(): theirs.strip() for ours, _, theirs in found}


def choose_method(model: str, results: Path) -> tuple[str, str]:
    """The method that the latest finished run recommends for this architecture, and why it was chosen."""
    kind = _architecture(model)
    for file in sorted(results.glob("reports/*/verdict.json"), key=lambda file: -file.stat().st_mtime):
        for cell in json.loads(file.read_bytes()):
            if cell["architecture"] == kind and cell["method"]:
                where = f"{cell['model']} on {cell['dataset']}"
                return cell["method"], f"which the experiment '{file.parent.name}' recommends for {kind} ({where})"
    return DEFAULT_METHOD, f"a default that is unvalidated: no finished run in {results} recommends one for {kind}"


def _architecture(model: str) -> str:
    from planted.store.user_code import names_function

    folder = Path(model).expanduser()
    if names_function(model) or (folder / "adapter_config.json").exists():
        return "this model"
    if (folder / "lstm.json").exists():
        return "lstm"
    try:
        if folder.exists():
            return json.loads((folder / "config.json").read_bytes())["model_type"]
        from huggingface_hub import hf_hub_download

        return json.loads(Path(hf_hub_download(model, "config.json")).read_bytes())["model_type"]
    except Exception as error:  # the hub's client raises many kinds
        raise PlantedError(
            f"Cannot read the config.json of {model} ({type(error).__name__}). Give a hub name, or a folder written by "
            "save_pretrained."
        ) from error
