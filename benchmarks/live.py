"""The CPU overhead of `monitor` over `detect`, on the same samples.

./run bench live
"""

import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import zmq

from jamdetect.recordings import SigmfWriter
from jamdetect.simulate import Jammer, site

ANTENNA_COUNT, RATE_HZ = 4, 2.4e6
SHORT_SECONDS, LONG_SECONDS = 2, 12
MESSAGE_SAMPLES = 8192
REPEAT_COUNT = 3


def write_recording(path: Path, seconds: float) -> Path:
    scene = site(1, antennas=ANTENNA_COUNT, rate_hz=RATE_HZ, seconds=seconds)
    scene = replace(scene, jammers=(Jammer("chirp", 10, 1.5, 0.1),))
    with SigmfWriter(path, scene.receiver) as writer:
        for chunk in scene.chunks():
            writer.write(chunk)
    return writer.data_path


def measure_command_cpu_seconds(command_name: str, data_path: Path) -> float:
    """Run one command on a recording, and return the CPU time of its process."""
    usage_before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        port = sender.bind_to_random_port("tcp://127.0.0.1")
        samples = np.memmap(data_path, np.complex64, "r").reshape(-1, ANTENNA_COUNT)
        stream_options = (
            f"--rate {RATE_HZ} --channels {ANTENNA_COUNT} --duration {len(samples) / RATE_HZ}"
        )
        arguments = {
            "detect": ["detect", data_path],
            "monitor file:": ["monitor", f"file:{data_path}"],
            "monitor file: --record": [
                "monitor",
                f"file:{data_path}",
                "--record",
                data_path.parent / "r",
            ],
            "monitor zmq:": ["monitor", f"zmq:{port}", *stream_options.split()],
        }[command_name]
        command = [sys.executable, "-m", "jamdetect", *arguments, "--train", "1"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            for start in range(0, len(samples) if "zmq" in command_name else 0, MESSAGE_SAMPLES):
                sender.send(samples[start : start + MESSAGE_SAMPLES])
    if process.returncode:
        raise SystemExit(f"{command_name} exited with status {process.returncode}")
    usage_after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (
        usage_after.ru_utime + usage_after.ru_stime - usage_before.ru_utime - usage_before.ru_stime
    )


def main(arguments: list[str]) -> int:
    with tempfile.TemporaryDirectory() as directory:
        data_paths = [
            write_recording(Path(directory, f"s{seconds}"), seconds)
            for seconds in (SHORT_SECONDS, LONG_SECONDS)
        ]
        cpu_loads = {}
        for command_name in ("detect", "monitor file:", "monitor file: --record", "monitor zmq:"):
            short_run_seconds, long_run_seconds = (
                min(
                    measure_command_cpu_seconds(command_name, data_path)
                    for _ in range(REPEAT_COUNT)
                )
                for data_path in data_paths
            )
            cpu_loads[command_name] = (long_run_seconds - short_run_seconds) / (
                LONG_SECONDS - SHORT_SECONDS
            )
            print(
                f"{command_name:24} {short_run_seconds:.2f} CPU s for {SHORT_SECONDS} s, "
                f"then {cpu_loads[command_name]:.1%} of a core, "
                f"{cpu_loads[command_name] / cpu_loads['detect']:.1f} times `detect`"
            )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
