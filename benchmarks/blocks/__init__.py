"""CPU cost of the blocks against GNU Radio's own, and the real-time latency of `start`.

Costs are CPU milliseconds per million samples of each antenna. Latency needs an idle machine.
"""

import argparse
from collections.abc import Iterable, Iterator

from benchmarks._table import Comparison, print_comparisons
from benchmarks.blocks.cost import compare_with_library, compare_with_stock_blocks
from benchmarks.blocks.real_time import compare_cpu_load, compare_latency

PARTS = {
    "stock": compare_with_stock_blocks,
    "frames": compare_with_library,
    "load": compare_cpu_load,
    "latency": compare_latency,
}


def run_comparisons(parts: Iterable[str] = PARTS) -> Iterator[Comparison]:
    for name in parts:
        yield from PARTS[name]()


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("./run bench blocks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parts = parser.parse_args(arguments).parts
    if unknown_parts := set(parts) - set(PARTS):
        parser.error(f"PART must be one of {list(PARTS)}, got {unknown_parts.pop()!r}")
    print_comparisons(run_comparisons(parts or PARTS))
    return 0
