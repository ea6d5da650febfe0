"""Writing tables, and reading them as a corpus."""

import csv
import io
from pathlib import Path

import openpyxl

from planted.config.parts import Dataset
from planted.data.corpus import read_corpus


def delimited(rows, header=("text", "label"), **dialect):
    output = io.StringIO()
    csv.writer(output, **{"lineterminator": "\n", **dialect}).writerows([*[header] * bool(header), *rows])
    return output.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()


def read(name, content, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_corpus(Dataset(name="d", path=name, **options))


def pairs(corpus):
    return [(*row.texts, corpus.labels[row.label]) for row in corpus.splits["train"]]
