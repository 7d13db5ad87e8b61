"""`./run bench [NAME] [OPTIONS]` runs one benchmark. NAME defaults to `speed`."""

import importlib
import sys

BENCHMARK_NAMES = (
    "speed",
    "detection",
    "sites",
    "harm",
    "endurance",
    "longterm",
    "kinds",
    "opdad",
    "jsts",
    "crowd",
    "bearing",
    "locator",
    "scenes",
    "faults",
    "blocks",
    "live",
    "web",
)


def main(arguments: list[str]) -> int:
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["speed", *arguments]
    if arguments[0] not in BENCHMARK_NAMES:
        print(f"usage: ./run bench [{'|'.join(BENCHMARK_NAMES)}] [--help]", file=sys.stderr)
        return 0 if arguments[0] in ("-h", "--help") else 2
    return importlib.import_module(f"benchmarks.{arguments[0]}").main(arguments[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
