"""Time every feature through the library, the blocks and the command, against references.

It needs about ten minutes, an idle machine, and space for one large temporary file.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import blocks
from benchmarks._table import print_comparisons, print_header, print_row
from benchmarks.blocks.cost import measure_block_costs
from benchmarks.speed import commands, library, peers, sites


def _report_blocks(directory: Path, file_size_gb: float) -> None:
    print_comparisons(blocks.run_comparisons())
    print_header("Block, 4 × 25 MS/s", "CPU ms/MS")
    for name, cost in measure_block_costs():
        print_row([name, f"{cost:.3g}"])


PARTS = {
    "blocks": _report_blocks,
    "files": lambda directory, file_size_gb: print_comparisons(
        peers.run_comparisons(directory, file_size_gb)
    ),
    "sites": lambda directory, file_size_gb: print_comparisons(sites.run_comparisons()),
    "library": lambda directory, file_size_gb: library.report_costs(directory),
    "commands": lambda directory, file_size_gb: commands.report_costs(directory),
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("./run bench speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--gigabytes", type=float, default=4.0, help="size of the large file")
    options = parser.parse_args(arguments)
    if unknown_parts := set(options.parts) - set(PARTS):
        parser.error(f"PART must be one of {list(PARTS)}, got {unknown_parts.pop()!r}")
    for name in options.parts or PARTS:
        with tempfile.TemporaryDirectory() as directory:
            PARTS[name](Path(directory), options.gigabytes)
    return 0
