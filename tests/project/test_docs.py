"""The manual's commands and examples run, and its links resolve."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A command without shell syntax. It runs in this process, which saves the import time.
PLAIN_COMMAND = re.compile(r"""jamdetect( ([\w.,:=+/-]+|"[^"$`\\]*"))+( +#.*)?""")
# Commands that install signal handlers, and so need a process of their own.
LIVE_COMMANDS = ("monitor", "sensor", "fuse")
# Prefix of a script that needs a radio or another program. It is compiled but not run.
SKIP_PREFIX = "# Needs "
# Examples that need GNU Radio, or the environment of ./run that contains it.
GNURADIO_USE = re.compile(r"gnuradio|\./run|apps/|jamdetect (monitor|sensor|grc)")


def find_code_blocks(page, *languages):
    return [block for block in FENCE.findall(page.read_text()) if block[0] in languages]


def make_example_parameter(page):
    sources = (source for _, source in find_code_blocks(page, "sh", "python"))
    needs_gnuradio = any(map(GNURADIO_USE.search, sources))
    marks = [pytest.mark.gnuradio] if needs_gnuradio else []
    return pytest.param(page, id=page.name, marks=marks)


def read_prose(page):
    return FENCE.sub("", page.read_text())


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def run_in_shell(script):
    process = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, f"{script}\n{process.stdout}{process.stderr}"


def run_commands(script):
    assert not re.search(r"\./run test\b", script), "this would run itself: fence it as console"
    lines = script.strip().splitlines()
    if not all(map(PLAIN_COMMAND.fullmatch, lines)):
        run_in_shell(script)
        return
    for line in lines:
        arguments = shlex.split(line, comments=True)[1:]
        if arguments[0] in LIVE_COMMANDS:
            run_in_shell(line)
        else:
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"


def run_python(source, namespace, page):
    if source.startswith(">>>"):
        examples = doctest.DocTestParser().get_doctest(source, namespace, page.name, None, None)
        failure_count, _ = doctest.DocTestRunner().run(examples, clear_globs=False)
        assert not failure_count, source
        namespace.update(examples.globs)
    else:
        code = compile(source, page.name, "exec")
        if not source.startswith(SKIP_PREFIX):
            exec(code, namespace)


@pytest.mark.parametrize(
    "page", [make_example_parameter(page) for page in PAGES if "```" in page.read_text()]
)
def test_page_examples_run_in_order_in_empty_directory(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if page.name == "README.md":
        (tmp_path / "run").symlink_to(ROOT / "run")
    namespace = {"__name__": "manual"}
    for language, text in find_code_blocks(page, "sh", "python"):
        if language == "sh":
            run_commands(text)
        else:
            run_python(text, namespace, page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_links_and_images_exist(page):
    text = re.sub(r"`[^`\n]*`", "", read_prose(page))
    for link in re.findall(r"(?:\]\(|src=\")([^)\"\s]+)", text):
        parts = urlsplit(link)
        if not parts.scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            assert target.exists(), link
            assert not parts.fragment or parts.fragment in find_anchors(target), link
