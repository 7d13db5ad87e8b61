"""The verdicts that `--expect` accepts, and the resulting exit status."""

from typing import TYPE_CHECKING

from jamdetect.console import print_line
from jamdetect.errors import InputError
from jamdetect.events import Verdict
from jamdetect.settings import Settings

if TYPE_CHECKING:
    from jamdetect.profile import Profile

ACCEPTED_VERDICTS: dict[str, tuple[Verdict, ...]] = {
    "clean": ("clean", "unfamiliar"),
    "jammed": ("jammed",),
}


def check_expectation(expect: str | None, settings: Settings, profile: "Profile | None") -> None:
    """Raise InputError for `--expect clean` without a trusted reference, which it requires."""
    if expect != "clean":
        return
    if profile is None and settings.train_seconds is None:
        raise InputError("--expect clean needs a clean reference: specify --train or --profile")
    if profile is not None and not profile.is_reference_trusted:
        raise InputError(
            "--expect clean needs a clean reference, but the saved profile is self-trained: "
            "specify --train, or a profile from `learn`"
        )


def report_expectation(verdict: Verdict, expect: str | None, name: str = "") -> int:
    """Return 0 if `verdict` satisfies `expect`; otherwise print the mismatch and return 1."""
    if expect is None or verdict in ACCEPTED_VERDICTS[expect]:
        return 0
    print_line(
        f"{name}{': ' if name else ''}expected {expect}, but the verdict is {verdict}", err=True
    )
    return 1
