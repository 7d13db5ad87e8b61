import numpy as np
import pytest

from jamdetect.events import End
from jamdetect.recordings.inputs import open_input
from jamdetect.recordings.survey import Sweep
from jamdetect.report import SurveyCollector
from support.survey_files import make_powers_db, write_survey


@pytest.mark.parametrize("sweep_count", [100, 5000])
def test_overview_and_close_up_show_a_signal_where_it_is(tmp_path, sweep_count):
    collector = SurveyCollector(
        open_input(write_survey(tmp_path / "a.csv", make_powers_db(2, 512)))
    )
    start, stop = sweep_count // 2, sweep_count * 3 // 4
    for index in range(sweep_count):
        powers = np.ones(512)
        powers[128:192] += 99 * (start <= index < stop)
        collector.add_sweep(Sweep(index, powers))
    is_signal = collector.compute_overview().power > 50
    expected = np.zeros_like(is_signal)
    expected[512:768, 64:96] = True
    assert np.mean(is_signal != expected) < 0.001
    end = End(1, start, stop, kind="noise", jamming=True, low_hz=-4e6, high_hz=-2e6)
    close_up = collector.compute_close_up(end)
    assert close_up.start < start < stop < close_up.stop
    assert (close_up.power[96, 48], close_up.power[0, 48], close_up.power[96, 0]) == (100, 1, 1)
