"""Rules for the source tree that the import contracts in pyproject.toml cannot express."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
MAX_TOP_LEVEL_MODULE_COUNT = 20
GNURADIO_IMPORT = re.compile(
    r"""(^ *(from|import) |importorskip\(")(gnuradio|pmt)\b""", re.MULTILINE
)


def test_top_level_module_count_is_bounded():
    assert len(list((ROOT / "python/jamdetect").glob("*.py"))) <= MAX_TOP_LEVEL_MODULE_COUNT


def test_blocks_do_not_import_command_line():
    paths = (ROOT / "python/gnuradio").rglob("*.py")
    assert [path for path in paths if "jamdetect.cli" in path.read_text()] == []


def test_files_that_import_gnuradio_use_its_marker():
    # CI would run an unmarked test only where GNU Radio is missing, and so always skip it.
    sources = {
        path: path.read_text()
        for path in (ROOT / "tests").rglob("test_*.py")
        if not path.is_relative_to(ROOT / "tests/gnuradio")
    }
    importers = [path for path, source in sources.items() if GNURADIO_IMPORT.search(source)]
    assert [path for path in importers if "pytest.mark.gnuradio" not in sources[path]] == []
