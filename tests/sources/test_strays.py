"""A sample with a word typed into its row keeps its place, and a title stays a title."""

import numpy as np
import pytest
from recordings import RATE, clocks, rows, supply

import wattwho
from wattwho.options import InputOptions
from wattwho.records import Waveform
from wattwho.sources import open_recording

T, V, A = supply(0.2)
TABLES = {
    "timed": ("t,voltage,current", rows("{:.8f},{},{}", T, V, A)),
    "clocked": ("time,voltage,current", rows("{},{},{}", clocks("%FT%T%.6fZ", T), V, A)),
    "untimed": ("voltage,current", rows("{},{}", V, A)),
}
EDITS = {
    "a word before": "about {row}",
    "words before": "kettle on here {row}",
    "a letter before": "x{row}",
    "a word after the first cell": "{first} approx,{rest}",
    "a word in a cell of its own": "start,{row}",
    "a word for the first cell": "start,{rest}",
    "a word for the last cell": "{most},OVL",
    "a word in the last cell": "{most},ca {last}",
    "a word in two cells": "ca {most},ca {last}",
    "no last cell": "{most}",
}


def edited(line, edit):
    (first, rest), (most, last) = line.split(",", 1), line.rsplit(",", 1)
    return EDITS[edit].format(row=line, first=first, rest=rest, most=most, last=last)


@pytest.fixture
def read(write):
    """The volts and amperes of these lines, and the notes."""

    def read_lines(lines, separator=","):
        path = write("\n".join([*lines, ""]).replace(",", separator))
        recording = open_recording(path, InputOptions(rate=RATE))
        chunks = list(recording.chunks())
        assert all(isinstance(chunk, Waveform) for chunk in chunks)
        notes = [note for note in recording.notes if "title" in note]
        return np.hstack([[chunk.volts, chunk.amps] for chunk in chunks]), notes

    return read_lines


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize("name", TABLES)
def test_a_sample_with_a_word_is_read_or_is_missing_in_its_place(name, separator, edit, read):
    header, body = TABLES[name]
    lines = [edited(line, edit) if at in (0, 600) else line for at, line in enumerate(body)]
    for titles in ([], ["Kitchen", header]):
        samples, notes = read([*titles, *lines], separator)
        missing = np.isnan(samples)
        np.testing.assert_allclose(samples, np.where(missing, np.nan, [V, A]), atol=1e-4)
        assert missing[:, 0].tolist() == missing[:, 600].tolist()
        assert missing.sum() == 2 * missing[:, 0].sum()
        assert not notes


@pytest.mark.parametrize("at", [[0], [1, 2], [0, 1, 2, 3, 4], [-1], [-2, -1]])
@pytest.mark.parametrize("edit", ["a word before", "a word in a cell of its own", "a word for the first cell"])
def test_words_at_the_times_lose_nothing(edit, at, read):
    header, body = TABLES["timed"]
    lines = list(body)
    for number in at:
        lines[number] = edited(body[number], edit)
    np.testing.assert_allclose(read([header, *lines])[0], [V, A], atol=1e-4)


def test_remarks_after_the_first_sample_do_not_make_it_a_title(read):
    header, body = TABLES["timed"]
    np.testing.assert_allclose(read([header, body[0], "# kettle", "# is on", *body[1:]])[0], [V, A], atol=1e-4)


def test_a_word_in_the_first_row_of_a_sheet(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("t", "U", "I"), *zip(T, V, A, strict=True)]):
            sheet.write_row(number, 0, ["start", *row] if number == 1 else row)
    np.testing.assert_allclose(wattwho.read(tmp_path / "a.xlsx").volts, V, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "title", "is_noted"),
    [
        ("timed", "Range,600,20", True),
        ("timed", "Firmware 1.2,600.0,20.0", True),
        ("timed", "Offset,0.0,0.0", True),
        ("untimed", "Channels,2", True),
        ("untimed", "Offset,0", True),
        ("untimed", "Sample rate,6400", False),
        ("timed", "x-axis,1,2", False),
        ("timed", "Time,Channel 1,Channel 2", False),
        ("timed", "Range,600,20\nt,voltage,current", False),
        ("timed", "Range,600,20\nX,CH1,CH2", False),
        ("timed", "Kitchen 2.1", False),
    ],
)
def test_a_title_with_numbers_is_no_sample_and_a_doubtful_one_is_named(name, title, is_noted, read):
    samples, notes = read([title, *TABLES[name][1]])
    np.testing.assert_allclose(samples, [V, A], atol=1e-4)
    named = f'Row 1 of meter.csv, "{title.replace(",", " ")}", is taken for a title'
    assert [note.startswith(named) for note in notes] == [True] * is_noted


def test_a_sentence_with_a_number_for_each_column_is_named(read):
    _, notes = read(["voltage,current", "kettle on 127 0", *TABLES["untimed"][1]], " ")
    assert notes[0].startswith('Row 2 of meter.csv, "kettle on 127 0"')
