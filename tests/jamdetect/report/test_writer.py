from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from jamdetect.errors import InputError
from jamdetect.events import AffectedChannel, End, Health, Summary
from jamdetect.recordings import open_recording
from jamdetect.report import StreamCollector, check_report_path, write_report
from jamdetect.simulate import Scene, as_recording

RECORDING = as_recording(Scene(seconds=0.2), "private/site.sigmf-meta")
SUMMARY = Summary("jammed", "the first 0.1 s", "map", 200_000, 100_000, 100_000, 1, 0, 12.5)
CHIRP = End(1, 150_000, 170_000, kind="chirp", jamming=True, jnr_db=9.96, low_hz=-2e5, high_hz=1e5)
MARKUP = '<script>alert("$x^$ {{ 7 * 7 }} 日本")</script>'


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data


def test_page_is_self_contained_and_lists_event_properties(tmp_path):
    gap = Health("gap", 120_000, "500 samples were lost")
    write_report(tmp_path / "page.html", RECORDING, [gap, CHIRP, SUMMARY])
    page = ParsedPage(tmp_path / "page.html")
    for expected_text in (
        "Verdict: jammed",
        "the first 0.1 s",
        "500 samples were lost",
        "#1 Jamming: chirp",
        "+10.0 dB",
        "867.8 MHz to 868.1 MHz",
    ):
        assert expected_text in page.text
    assert "private" not in page.text
    assert [link[:15] for link in page.links] == ["#health", *["data:image/png;"] * 3]


def test_band_is_an_offset_after_a_retune(tmp_path):
    write_report(tmp_path / "page.html", RECORDING, [Health("retune", 5, ""), CHIRP, SUMMARY])
    assert "-200 kHz to +100 kHz" in ParsedPage(tmp_path / "page.html").text


@pytest.mark.filterwarnings("error::UserWarning")
def test_markup_in_metadata_is_escaped(tmp_path):
    name = MARKUP.replace("/", "") + "\udcff"
    recording = replace(RECORDING, name=name, metadata={"global": {"core:description": MARKUP}})
    events = [Health("gap", 0, MARKUP), replace(SUMMARY, reference=MARKUP)]
    write_report(tmp_path / "page.html", recording, events)
    page = ParsedPage(tmp_path / "page.html")
    assert "script" not in page.tags
    assert page.text.count(MARKUP) == 3
    write_report(tmp_path / "picture.PNG", recording, events)
    assert Image.open(tmp_path / "picture.PNG").format == "PNG"


def test_page_of_many_events_is_under_5_mb_and_reports_truncation(tmp_path):
    events = [
        replace(CHIRP, id=index, start_sample=100 * index, sample=100 * index + 900)
        for index in range(1200)
    ]
    write_report(tmp_path / "page.html", RECORDING, [*events, SUMMARY])
    page = ParsedPage(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 5e6
    assert (page.tags.count("article"), page.tags.count("img")) == (1000, 1001)
    assert "1,000 of 1,200 events" in page.text


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_short_non_finite_stream_produces_page(tmp_path):
    recording = open_recording(np.array([0, np.nan, np.inf] * 10, np.complex64), rate_hz=1e6)
    collector = StreamCollector("radio", recording.receiver)
    collector.add_samples(recording.read())
    collector.add_event(Summary("unknown", "a profile", "map", 30, 0, 0, 0, 0, None))
    write_report(tmp_path / "page.html", collector)
    assert "Too few samples were scored" in ParsedPage(tmp_path / "page.html").text


def test_check_report_rejects_invalid_paths(tmp_path):
    (tmp_path / "old.html").touch()
    for name, expected_message in (
        ("a.pdf", r"\.html or \.png"),
        ("old.html", "exists"),
        ("x/a.png", "folder|directory"),
    ):
        with pytest.raises(InputError, match=expected_message):
            check_report_path(tmp_path / name)


def test_events_of_one_source_share_a_card_with_the_harm_of_the_longest(tmp_path):
    packets = [
        replace(CHIRP, id=k, start_sample=k * 10_000, sample=k * 10_500, source_id="a")
        for k in (2, 3, 4)
    ]
    packets[-1] = replace(packets[-1], affected=(AffectedChannel(28e4, 32e4, 24.0, 0.9),))
    write_report(tmp_path / "page.html", RECORDING, [*packets, CHIRP, SUMMARY])
    page = ParsedPage(tmp_path / "page.html")
    assert page.tags.count("article") == 2
    assert "3 from this source, 4.5 ms in total: #2 at 0.020 s" in page.text
    assert "868.30 MHz lost 24 dB of SINR for 90% of the time" in page.text
    assert "The page shows" not in page.text
