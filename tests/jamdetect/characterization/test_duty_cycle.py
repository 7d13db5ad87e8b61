import pytest

from jamdetect.characterization.duty_cycle import ChannelOccupancy

CHANNEL = slice(10, 20)


def test_duty_cycle_covers_last_ten_seconds():
    occupancy = ChannelOccupancy()
    duty_cycles = [occupancy.add_activity(CHANNEL, second, 0.6) for second in range(1, 31)]
    assert duty_cycles == pytest.approx([0.06 * min(second, 10) for second in range(1, 31)])


def test_channels_are_counted_separately():
    occupancy = ChannelOccupancy()
    occupancy.add_activity(CHANNEL, 4.0, 4.0)
    assert occupancy.add_activity(slice(20, 30), 8.0, 4.0) == pytest.approx(0.4)
