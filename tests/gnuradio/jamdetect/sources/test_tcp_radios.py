from contextlib import ExitStack

import numpy as np
import pytest

from gnuradio.jamdetect.sources import open_source, run_source
from jamdetect.errors import SourceError
from jamdetect.live.source_config import SourceConfig
from support.flowgraphs import CaptureBlock
from support.radio_servers import (
    HeimdallSession,
    MockServer,
    RtlTcpSession,
    make_heimdall_frame,
    serve_heimdall,
)


def test_kraken_source_outputs_only_data_frames_and_tags_the_rest():
    samples = np.arange(2000).reshape(2, 1000)
    changes = [{}] * 3 + [{"frame_type": 3, "sync_state": 4}, {"adc_overdrive_flags": 2}, {}]
    frames = [make_heimdall_frame(samples + i, i, **fields) for i, fields in enumerate(changes)]
    with ExitStack() as stack:
        address = serve_heimdall(stack, [HeimdallSession(frames)])
        capture = CaptureBlock(2)
        run_source(open_source(SourceConfig(f"kraken:{address}")), capture, 3000 / 250e3)
    assert np.array_equal(np.hstack(capture.chunks), np.hstack([samples + i for i in (2, 4, 5)]))
    retune_tags = {"jamdetect_retune": 700e6, "rx_freq": 700e6}
    assert capture.tags == {
        0: {"rx_rate": 250e3, "rx_freq": 700e6},
        1000: {"jamdetect_gap": 1000, "jamdetect_clipping": (1,), **retune_tags},
    }


def test_rtl_tcp_source_fails_run_when_server_stalls():
    session = RtlTcpSession(lambda hz, index, count: b"\xff\0" * count, 400_000, stalls=True)
    with MockServer(session) as server:
        config = SourceConfig(f"rtl_tcp:{server.address}", 433e6, 250e3, stall_timeout_seconds=0.3)
        capture = CaptureBlock(1)
        with pytest.raises(SourceError, match=r"sent nothing for 0\.3 s"):
            run_source(open_source(config), capture)
    assert set(np.hstack(capture.chunks)[0]) == {1 - 1j}
