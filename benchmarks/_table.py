"""Markdown tables, printed row by row as they are measured."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """A measurement, whose target is `value` ≤ `max_ratio` × `reference_value`, both in `unit`."""

    workload: str
    value: float
    reference_name: str
    reference_value: float
    unit: str
    max_ratio: float

    @property
    def ratio(self) -> float:
        return self.value / self.reference_value


def print_row(cells: Sequence[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*column_names: str) -> None:
    print()
    print_row(column_names)
    print("|" + "---|" * len(column_names))


def print_table(title: str, column_names: Sequence[str], rows: Mapping[str, Sequence[str]]) -> None:
    """Print a table whose first column, headed `title`, holds the keys of `rows`."""
    print_header(title, *column_names)
    for name, cells in rows.items():
        print_row([name, *cells])
    print()


def print_comparisons(comparisons: Iterable[Comparison]) -> None:
    """Print each measurement with its reference, their ratio and the target."""
    print_header("Workload", "Measured", "Reference", "Reference value", "Ratio", "Target")
    for row in comparisons:
        value, reference = (f"{x:.3g} {row.unit}" for x in (row.value, row.reference_value))
        target = f"≤ {row.max_ratio:.2g}"
        print_row([row.workload, value, row.reference_name, reference, f"{row.ratio:.2f}", target])
