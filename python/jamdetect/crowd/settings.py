"""The user's fusion settings. This module imports no numerical library."""

from dataclasses import dataclass

from jamdetect.errors import InputError

METHODS = {
    "witness": "jamdetect.crowd.methods.likelihood_fusion:LikelihoodFusion",
    "roles": "jamdetect.crowd.methods.role_changing:RoleChanging",
    "roles-printed": "jamdetect.crowd.methods.role_changing:RoleChangingAsPrinted",
    "reputation": "jamdetect.crowd.methods.baselines:Reputation",
    "median": "jamdetect.crowd.methods.baselines:Median",
}
DEFAULT_ADDRESS = "tcp://127.0.0.1:5599"
FUSER_NAME = "fuser"


@dataclass(frozen=True)
class FuserSettings:
    """Fusion settings.

    Attributes:
        method: A name in METHODS.
        train_rounds: The number of initial rounds that are known to be clear.
        min_sensors: With fewer trusted reports, a round's verdict is unknown.
    """

    method: str = "witness"
    train_rounds: int = 100
    min_sensors: int = 3

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, got {self.method!r}")
        if self.min_sensors < 2:
            raise InputError(
                f"min_sensors (--min-sensors) must be at least 2, got {self.min_sensors}: "
                "a detection needs two sensors"
            )
