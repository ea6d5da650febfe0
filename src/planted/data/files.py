"""Reading a table from a file of any supported kind, or from several."""

import io
import re
import zipfile
from pathlib import Path, PurePosixPath

from planted.data.archives import is_archive, read_all, read_members
from planted.data.arrows import MARKS, read_arrow
from planted.data.columns import SPLITS
from planted.data.decoding import find_encoding, read_bytes, unpacked
from planted.data.delimited import read_delimited
from planted.data.exports import understood
from planted.data.fasttext import is_fasttext, read_fasttext
from planted.data.grids import Reading
from planted.data.limits import check_size
from planted.data.records import JSON_SPLIT, read_json, with_json_cells
from planted.data.shards import by_split, joined, split_of
from planted.data.sheet import Sheet, collector_paused
from planted.data.workbooks import read_workbook
from planted.errors import PlantedError
from planted.store.folders import files_at, tables_among

_KINDS = "Give a CSV, TSV, JSON, JSONL, fastText, Parquet, Arrow or xlsx file."


def read_file(path: Path, how: Reading) -> Sheet:
    return read_tables(str(path), how, parted=False)["train"]


def read_tables(name: str, how: Reading, parted: bool) -> dict[str, Sheet]:
    """`name` is a file, a folder, a pattern or an archive. If `parted`, its files' paths may name splits."""
    path = Path(name).expanduser()
    files = {} if path.is_file() else files_at(name)
    if files:
        return _read_several(read_all(files), how, parted)
    if path.is_dir():
        raise PlantedError(f"it holds no table. {_KINDS}")
    raw = read_bytes(path)
    if is_archive(raw) and not _is_workbook(raw):
        return _read_several(read_members(io.BytesIO(raw)), how, parted)
    sheet = understood(_read(raw, path.name, how))
    return _by_json_split(sheet) if parted and JSON_SPLIT in sheet.names else {"train": sheet}


def _read_several(contents: dict[str, bytes], how: Reading, parted: bool) -> dict[str, Sheet]:
    """Joins the tables among some files into one for each split. Each file leaves `contents` once it is read."""
    names = tables_among(contents)
    splits, others = by_split(names) if parted else ({"train": names}, [])
    unpacked_size = 0

    def read(name: str, headless: bool) -> Sheet:
        nonlocal unpacked_size
        raw = unpacked(contents.pop(name))
        unpacked_size += len(raw)
        check_size(unpacked_size)
        return _read(raw, name, how._replace(header=0) if headless else how)

    sheets = {}
    for split, own_names in splits.items():
        sizes = {name: len(contents[name]) for name in own_names}
        sheets[split] = understood(joined(sizes, read))
    warnings = sheets["train"].warnings
    if parted and len(splits) == 1 and len(set(map(split_of, names))) > 1:
        warnings.append("files of several splits are joined. Name them as 'train', 'validation' and 'test'")
    if others:
        warnings.append(f"passed over {', '.join(others[:5])}, which is of no split")
    return sheets


def _by_json_split(sheet: Sheet) -> dict[str, Sheet]:
    """Parts the rows of a JSON object that has a list for each split."""
    splits = sheet[JSON_SPLIT]
    rest = sheet.without(JSON_SPLIT)
    parts = {split: rest.rows_where([own == split for own in splits]) for split in SPLITS if split in splits}
    parts["train"].notes, parts["train"].warnings = sheet.notes, sheet.warnings
    return parts


def _is_workbook(raw: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            check_size(sum(entry.file_size for entry in archive.infolist()))
            return bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))
    except zipfile.BadZipFile:
        return False


@collector_paused()
def _read(raw: bytes, name: str, how: Reading) -> Sheet:
    """The content decides the kind, not the file's name."""
    if raw.startswith(MARKS):
        return read_arrow(raw, how.names)
    if raw.startswith(b"PK\x03\x04") and _is_workbook(raw):
        return read_workbook(raw, how)
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise PlantedError("it is an old or password-protected Excel file. Save it as plain xlsx, or as CSV.")
    if name.endswith(".spacy"):
        raise PlantedError("it is in spaCy's binary format. Write each document's to_json() on a line of a JSONL file.")
    encoding = find_encoding(raw, how.encoding)
    start = raw[:4000].decode(encoding, errors="ignore").lstrip()
    suffixes = {suffix.lower() for suffix in PurePosixPath(name).suffixes[-2:]}
    if {".json", ".jsonl", ".ndjson"} & suffixes or re.match(r'\{\s*"|\[\s*\{', start):
        sheet = read_json(raw, encoding, how.marks)
    elif sum(character < "\t" for character in start) > len(start) / 50:
        raise PlantedError(f"it is not text. {_KINDS}")
    elif is_fasttext(start):
        sheet = read_fasttext(io.TextIOWrapper(io.BytesIO(raw), encoding))
    else:
        sheet = with_json_cells(read_delimited(raw, encoding, how), how.marks)
    if not (how.encoding or encoding.startswith("utf") or encoding == "windows-1252"):
        sample = next((word for word in raw[: 2**24].decode(encoding, "ignore").split() if not word.isascii()), "")
        sheet.warnings.append(
            f"it is read as {encoding}, which gives '{sample[:30]}'. If that is wrong, name its 'encoding'"
        )
    sheet.encoding = encoding
    return sheet
