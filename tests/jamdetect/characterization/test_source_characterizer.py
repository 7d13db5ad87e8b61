import pytest

import jamdetect
from jamdetect.geometry import Geometry
from jamdetect.simulate import Emitter, FrontEnd, Jammer, Place, Scene, as_recording


def test_overlapping_sources_have_their_own_bearings():
    geometry = Geometry.linear(4, 0.17)
    scene = Scene(
        geometry,
        rate_hz=250e3,
        seconds=1.4,
        front_end=FrontEnd(calibrated=True),
        emitters=(
            Emitter("qpsk", 25, 20e3, -70e3, Place(20), burst_seconds=None, start_seconds=0.6),
        ),
        jammers=(Jammer("tone", 5, 0.9, place=Place(50), offset_hz=60e3),),
    )
    ends = jamdetect.detect(
        as_recording(scene), train_seconds=0.5, array=geometry, calibrated=True
    ).ends
    bearings_deg = {end.low_hz > 0: end.bearing_deg for end in ends}
    assert bearings_deg == pytest.approx({False: 20, True: 50}, abs=3)
