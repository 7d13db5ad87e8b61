"""Compiling flowgraphs as GNU Radio Companion does, and running them with no display."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run_python(*arguments, cwd):
    environment = {
        **os.environ,
        "XDG_CONFIG_HOME": str(cwd),
        "GRC_BLOCKS_PATH": str(ROOT / "grc"),
        "QT_QPA_PLATFORM": "offscreen",
    }
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def compile_flowgraphs(directory, *flowgraphs):
    compiler = "from gnuradio.grc.compiler import main; main()"
    run_python("-c", compiler, "-o", directory, *flowgraphs, cwd=directory)
