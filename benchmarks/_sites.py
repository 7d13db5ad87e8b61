"""The simulated sites on which the default detector is measured."""

from functools import partial

from jamdetect.simulate import site
from jamdetect.simulate.sites import MIXED_MODULATIONS

_make_mixed_site = partial(site, emitters=4, modulations=MIXED_MODULATIONS)

SITES = {
    "single": partial(site, antennas=1),
    "dual": partial(site, antennas=2),
    "quad": site,
    "octal": partial(site, antennas=8, emitters=5),
    "crowded": partial(site, emitters=6),
    "restless": partial(site, restless=True),
    "mixed": _make_mixed_site,
    "mixed-1": partial(_make_mixed_site, antennas=1),
    "mixed-3": partial(_make_mixed_site, antennas=3),
}
