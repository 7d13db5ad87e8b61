"""The result of one check."""

from dataclasses import dataclass
from typing import Literal

# `missing` is an absent part that nothing attached needs. `problem` stops or degrades a run.
Status = Literal["ok", "missing", "problem"]


@dataclass(frozen=True)
class Finding:
    """`remedy` is a shell command or, if no command can do it, an instruction."""

    status: Status
    subject: str
    detail: str
    remedy: str | None = None
