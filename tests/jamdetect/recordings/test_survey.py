import gzip
import io
import re
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.recordings import open_recording
from jamdetect.recordings.directories import find_recordings
from jamdetect.recordings.inputs import open_input
from support.survey_files import LOW_HZ, STEP_HZ, format_rows, make_powers_db

POWERS_DB = make_powers_db(8, 256)
LINES = format_rows(POWERS_DB)
TEXT = "".join(LINES)


def open_text(directory, content, name="survey.csv", **options):
    (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_input(directory / name, **options)


def read_powers_db(survey):
    return 10 * np.log10([sweep.powers for sweep in survey.iter_sweeps()])


def set_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))


@pytest.mark.parametrize("program", ["rtl_power", "hackrf_sweep", "soapy_power"])
def test_rows_are_joined_into_sweeps_in_order_of_frequency(tmp_path, program):
    survey = open_text(tmp_path, "".join(format_rows(POWERS_DB, 10, program)), "log.txt")
    assert (survey.receiver.rate_hz, survey.receiver.frequency_hz) == (0.1, 864e6)
    np.testing.assert_allclose(survey.edges_hz[:, 0], LOW_HZ + STEP_HZ * np.arange(256))
    np.testing.assert_allclose(read_powers_db(survey), POWERS_DB, atol=0.0051)
    assert [sweep.sample for sweep in survey.iter_sweeps()] == list(range(8))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace(", ", ";").replace(".", ","),
        TEXT.replace(", ", "\t").replace("\n", "\t\t\n\n"),
        re.sub(r"[^,\s]+", r'"\g<0>"', TEXT),
        "Found 1 device(s):\ndate,time,low,high,step,samples,dB\n" + TEXT,
        TEXT.replace("2026-01-31", "2026/1/31"),
        "".join(LINES[2:4]) + TEXT + LINES[-4],
    ],
    ids=["windows", "utf16", "semicolon", "tab", "quoted", "title", "slashes", "partial_sweeps"],
)
def test_resaved_file_gives_the_same_sweeps(tmp_path, content):
    survey = open_text(tmp_path, content)
    np.testing.assert_allclose(read_powers_db(survey), POWERS_DB, atol=0.0051)
    assert survey.notes == []


def test_pipe_and_gzip_give_the_same_sweeps(tmp_path, monkeypatch):
    set_standard_input(monkeypatch, TEXT.encode())
    for survey in open_input("-"), open_text(tmp_path, gzip.compress(TEXT.encode()), "a.gz"):
        np.testing.assert_allclose(read_powers_db(survey), POWERS_DB, atol=0.0051)


@pytest.mark.parametrize("text", ["nan", "-nan(ind)", "-inf", "-1.#J", "", "#NAME?", "1e300"])
def test_placeholder_is_a_missing_value(tmp_path, text):
    survey = open_text(tmp_path, re.sub(r"4096, [^,]+", f"4096, {text}", TEXT, count=1))
    assert np.argwhere(np.isnan(read_powers_db(survey))).tolist() == [[0, 0]]


def test_truncated_row_is_skipped_with_note(tmp_path):
    survey = open_text(tmp_path, "".join([*LINES[:9], LINES[9][:99] + "\n", *LINES[10:]]))
    assert np.isnan(read_powers_db(survey)).sum(1).tolist() == [0, 0, 64, 0, 0, 0, 0, 0]
    assert survey.notes[0].startswith("1 line skipped, first line 10: it has 5 powers")


def test_overlapping_bins_are_read_once(tmp_path):
    rows = ("100, 140, 10, 1, 1, 2, 3, 4", "120, 160, 10, 1, 9, 9, 5, 6", "900, 910, 10, 1, 7")
    text = "".join(f"2026-01-01, 12:00:0{second}, {row}\n" for second in (0, 1) for row in rows)
    survey = open_text(tmp_path, text)
    assert survey.edges_hz[:, 0].tolist() == [100, 110, 120, 130, 140, 150, 900]
    np.testing.assert_allclose(read_powers_db(survey)[1], range(1, 8))


@pytest.mark.parametrize(
    ("seconds", "expected_samples", "expected_lost_counts"),
    [
        ([0, 10, 21, 30, 40, 50, 150], [0, 1, 2, 3, 4, 5, 15], {6: 9}),
        ([3600, 3610, 3620, 3630, 3640, 3650, 60], [0, 1, 2, 3, 4, 5, 6], {6: None}),
        ([0, 0, 1, 1, 2, 2, 3, 3], [0, 1, 2, 3, 4, 5, 6, 7], {}),
    ],
)
def test_samples_count_sweep_intervals(tmp_path, seconds, expected_samples, expected_lost_counts):
    times = (f"{each // 3600}:{each // 60 % 60:02}:{each % 60:02}" for each in seconds)
    text = "".join(f"2026-01-01, {time}, 100, 110, 10, 1, -3\n" for time in times)
    sweeps = list(open_text(tmp_path, text).iter_sweeps())
    assert [sweep.sample for sweep in sweeps] == expected_samples
    lost_counts = {i: sweep.lost_count for i, sweep in enumerate(sweeps) if sweep.lost_count != 0}
    assert lost_counts == expected_lost_counts


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (TEXT.replace("2026-01-31", "01/02/2026"), "line 1: the time is '01/02/2026 23:59:00'"),
        (TEXT.replace(".", ","), "line 1: it has 131 powers"),
        (TEXT.replace("-38.", "−38."), "line 1: the power '−38"),
        (TEXT + LINES[0].replace("860000000, 862", "870000000, 872"), "line 33: no hop from 870"),
        ("".join(reversed(LINES[::4])), "sort the rows by time"),
        ("".join(LINES[:4]), "fewer than 2 complete sweeps"),
        ("i,q\n0.1,0.2\n", "no rows of a power survey"),
    ],
    ids=["date", "comma", "minus", "hop", "order", "short", "other"],
)
def test_error_names_the_cause(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_powers_db(open_text(tmp_path, content))


def test_survey_is_never_read_as_iq(tmp_path, monkeypatch):
    survey = open_text(tmp_path, TEXT, "a.bin", format="cu8", rate_hz=1e6)
    assert "options for IQ samples are ignored" in survey.notes[0]
    set_standard_input(monkeypatch, TEXT.encode())
    for source in tmp_path / "a.bin", "-":
        with pytest.raises(InputError, match="it is a power survey, not IQ"):
            open_recording(source, "cu8", 1e6).read()


def test_directory_includes_surveys_but_no_other_table(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT)
    (tmp_path / "b.csv").write_text("name,gain\nroof,20\n")
    assert find_recordings([tmp_path]) == [tmp_path / "a.csv"]


@given(
    st.lists(st.tuples(st.integers(0, 129), st.text('0159e-+.,:;" \nx', max_size=3)), max_size=4)
)
def test_corrupt_text_is_read_or_rejected(tmp_path_factory, replacements):
    characters = list("".join(f"2026-01-01, 12:00:0{n}, 10, 30, 10, 1, -3, -4\n" for n in range(3)))
    for index, text in replacements:
        characters[index] = text
    try:
        survey = open_text(tmp_path_factory.getbasetemp(), "".join(characters))
        sweeps = list(survey.iter_sweeps())
    except InputError:
        return
    assert {sweep.powers.shape for sweep in sweeps} == {(survey.receiver.bin_count,)}
