"""One estimate of an event, from the detector's side and from the site model's."""

from dataclasses import replace

from jamdetect.bearing.estimator import copy_bearings, has_bearing_changed
from jamdetect.characterization.source_characterizer import SourceEstimate
from jamdetect.events import JAMMER_KINDS, EventEstimate

# Smallest change of JNR that is reported.
REPORTED_CHANGE_DB = 3.0
UNKNOWN = EventEstimate(kind="other", jamming=False)


def merge_estimates(
    alarm: EventEstimate | None, site: SourceEstimate | None, prefers_site: bool
) -> EventEstimate:
    """Return the better of the two descriptions, with the site's harm and the alarm's bearings.

    The alarm's comes from the emitter model's residual, which sees under the known traffic. The
    site's is from the source's own band, which suits a narrow source and an unstable site.
    """
    if site is None:
        return alarm or UNKNOWN
    if alarm is None or alarm.jnr_db is None:
        return site.estimate
    is_alarm_better = not prefers_site and (
        alarm.kind in JAMMER_KINDS or site.estimate.kind == alarm.kind
    )
    if is_alarm_better or site.estimate.kind == "other":
        return replace(alarm, severity=site.estimate.severity, affected=site.estimate.affected)
    return site.estimate if site.estimate.bearings else copy_bearings(alarm, site.estimate)


def has_estimate_changed(new: EventEstimate, old: EventEstimate | None) -> bool:
    """Return whether `new` differs enough from the last reported estimate for an `Update`."""
    return (
        old is None
        or abs((new.jnr_db or 0) - (old.jnr_db or 0)) >= REPORTED_CHANGE_DB
        or (new.kind, new.jamming, new.severity) != (old.kind, old.jamming, old.severity)
        or has_bearing_changed(new, old)
    )
