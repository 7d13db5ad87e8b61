from contextlib import closing

import pytest

from jamdetect.crowd.sensor_state import SensorState, make_default_path, remove_state
from jamdetect.errors import InputError
from jamdetect.receiver import Receiver


def test_default_path_is_unique_to_sensor_radio_and_tuning(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    receiver = Receiver(1, 1e6, 433e6, 30)
    identities = [
        ("../a", "soapy:", receiver),
        ("__/a", "soapy:", receiver),
        ("../a", "uhd:", receiver),
        ("../a", "soapy:", Receiver(1, 1e6, 868e6, 30)),
    ]
    paths = {make_default_path(*identity) for identity in identities * 2}
    assert len(paths) == len(identities)
    assert {path.parent for path in paths} == {tmp_path / "jamdetect"}


def test_state_in_use_or_of_another_format_is_not_removed(tmp_path):
    (path := tmp_path / "notes").write_text("notes")
    with closing(SensorState(path, pytest.fail)) as state:
        state.open()
        with pytest.raises(InputError, match="another process"):
            remove_state(path)
    with pytest.raises(InputError, match="not a profile"):
        remove_state(path)
    assert path.read_text() == "notes"
