"""One `jamdetect fuse` on one core, and a crowd that reports to it each second, on loopback."""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from multiprocessing.synchronize import Barrier
from pathlib import Path

import msgspec
import numpy as np
import zmq

from benchmarks._table import print_table
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.network.keys import make_keys, read_key_pair, read_public_key
from jamdetect.crowd.settings import FUSER_NAME, FuserSettings
from jamdetect.crowd.simulate import SCENES, Crowd

TRAIN_ROUNDS = 10
# A sensor's socket takes two file descriptors, so the crowd is spread over processes.
SENSORS_PER_PROCESS = 4000
CONNECT_TIMEOUT_SECONDS = 120


def run_load_test(sensor_count: int, seconds: int) -> bool:
    """Print the measurements, and return whether every report was used."""
    costs = {
        name: _measure_round_costs(count, name)
        for name, count in (("witness", sensor_count), ("roles", 200))
    }
    print_table("CPU ms per round", ["Sensors", "Median", "Slowest"], costs)
    crowd = _make_crowd(sensor_count, seconds, TRAIN_ROUNDS)
    with tempfile.TemporaryDirectory() as directory:
        make_keys(Path(directory), [FUSER_NAME, *crowd.names])
        rounds = _run_fuser(crowd, Path(directory))
    if len(rounds) < seconds:
        print(f"The fuser gave {len(rounds)} verdicts of {seconds}.")
        return False
    used_counts, wall_seconds, cpu_seconds, memory_mb = np.array(rounds).T
    middle_index = seconds // 2
    cpu_load = (cpu_seconds[-2] - cpu_seconds[middle_index]) / (
        wall_seconds[-2] - wall_seconds[middle_index]
    )
    print(
        f"Used {used_counts.sum():,.0f} of {sensor_count * seconds:,} reports, "
        f"on {cpu_load:.0%} of one core."
    )
    print(
        f"Memory: {memory_mb[middle_index]:.0f} MB halfway, and {memory_mb[-2]:.0f} MB at the end."
    )
    return bool(used_counts.sum() == sensor_count * seconds)


def _make_crowd(sensor_count: int, round_count: int, clean_round_count: int) -> Crowd:
    """Return the town at its own density and malicious fraction, scaled to `sensor_count`."""
    town = SCENES["town"]
    scene = replace(
        town,
        sensor_count=sensor_count,
        side_m=town.side_m * np.sqrt(sensor_count / town.sensor_count),
        attacks=tuple(
            np.resize(town.attacks, sensor_count * len(town.attacks) // town.sensor_count).tolist()
        ),
        round_count=round_count,
        clear_round_count=clean_round_count,
        attack_start_round=clean_round_count + 15,
    )
    return Crowd(replace(scene, loss_probability=0, churn_fraction=0, mobile_fraction=0.2))


def _measure_round_costs(sensor_count: int, method: str) -> list[str]:
    """Time a second pass, which compiles nothing and builds no table."""
    for round_count in 70, 150:
        fuser, costs_ms = Fuser(FuserSettings(method, 30)), []
        for completed_round in _make_crowd(sensor_count, round_count, 30):
            start_time = time.process_time()
            fuser.fuse(*completed_round)
            costs_ms.append(1000 * (time.process_time() - start_time))
    return [f"{sensor_count:,}", f"{np.median(costs_ms[30:]):.1f}", f"{max(costs_ms):.1f}"]


def _run_fuser(crowd: Crowd, key_directory: Path) -> list[tuple[float, ...]]:
    """Return for each round the reports used, the time, and the fuser's CPU time and memory."""
    command = [sys.executable, "-m", "jamdetect", "fuse", "--listen", "127.0.0.1:*", "--json"]
    command += ["--keys", str(key_directory), "--train", str(TRAIN_ROUNDS)]
    command = ["timeout", str(len(crowd) + 2 * CONNECT_TIMEOUT_SECONDS), *command]
    command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    spawn_context = multiprocessing.get_context("spawn")
    process_indices = range(-(-len(crowd.names) // SENSORS_PER_PROCESS))
    barrier = spawn_context.Barrier(len(process_indices))
    rounds: list[tuple[float, ...]] = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as wrapper:
        assert wrapper.stdout and wrapper.stderr  # noqa: PT018
        try:
            address = wrapper.stderr.readline().decode().split()[-1]
            pid = Path(f"/proc/{wrapper.pid}/task/{wrapper.pid}/children").read_text().strip()
            for process_index in process_indices:
                sensor_slice = slice(process_index, None, len(process_indices))
                process_arguments = crowd, sensor_slice, address, key_directory, barrier
                spawn_context.Process(
                    target=_send_reports, args=process_arguments, daemon=True
                ).start()
            for verdict in map(json.loads, wrapper.stdout):
                # Until the crowd has connected, the fuser numbers its empty rounds by the clock.
                if verdict["round"] < len(crowd):
                    used_count = verdict["sensors"] + len(verdict["distrusted"])
                    rounds.append((used_count, time.monotonic(), *_read_process_usage(pid)))
                if len(rounds) == len(crowd):
                    break
        finally:
            wrapper.terminate()
            for process in multiprocessing.active_children():
                process.terminate()
        print(*(line for line in wrapper.stderr.read().decode().splitlines() if "Note" in line))
    return rounds


def _read_process_usage(pid: str) -> tuple[float, float]:
    """Return a process's CPU seconds and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * resource.getpagesize() / 1e6


def _send_reports(
    crowd: Crowd, sensor_slice: slice, address: str, key_directory: Path, barrier: Barrier
) -> None:
    """Send the reports of the sensors in `sensor_slice`, each with its own key and connection."""
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    context, server_key, sockets = zmq.Context(), read_public_key(key_directory, FUSER_NAME), []
    context.set(zmq.MAX_SOCKETS, SENSORS_PER_PROCESS + 1)
    for name in crowd.names[sensor_slice]:
        sockets.append(socket := context.socket(zmq.PUSH))
        socket.curve_publickey, socket.curve_secretkey = read_key_pair(key_directory, name)
        # With `immediate`, the socket is writable only once it is connected.
        socket.curve_serverkey, socket.immediate = server_key, True
        socket.connect(address)
    for socket in sockets:
        socket.poll(1000 * CONNECT_TIMEOUT_SECONDS, zmq.POLLOUT)
    barrier.wait(CONNECT_TIMEOUT_SECONDS)
    start_time = time.monotonic()
    for round_index, reports in crowd:
        time.sleep(max(0, start_time + round_index - time.monotonic()))
        for socket, report in zip(sockets, reports[sensor_slice], strict=True):
            socket.send(msgspec.json.encode(report))
    # Keep the connections open, so that closing them is not measured in the last round.
    time.sleep(CONNECT_TIMEOUT_SECONDS)
