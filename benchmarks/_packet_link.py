"""Packet links whose modulators and receivers are stock GNU Radio blocks."""

from dataclasses import dataclass

import numpy as np
from gnuradio import blocks, digital, filter, gr

RATE_HZ, OFFSET_HZ = 250e3, 40e3
SAMPLES_PER_SYMBOL = 8
SYMBOL_RATE_HZ = RATE_HZ / SAMPLES_PER_SYMBOL
BITS_PER_SYMBOL = {"gfsk": 1, "dqpsk": 2}
# A modulation index of 1, in radians per sample.
GFSK_SENSITIVITY = np.pi / SAMPLES_PER_SYMBOL
ROLL_OFF = 0.35
PREAMBLE, ACCESS_CODE, TAIL = b"\x66" * 8, bytes.fromhex("1acffc1d"), b"\x66" * 4
DUTY_CYCLE = 0.3


@dataclass(frozen=True)
class Traffic:
    """Packets at unit power, with zeros between them. It is also a reactive jammer's sensor.

    Attributes:
        messages: Each packet's access code and payload, by the index of its first sample.
    """

    samples: np.ndarray
    messages: dict[int, bytes]

    def read_traffic(self, start: int, sample_count: int) -> np.ndarray:
        return self.samples[start : start + sample_count].copy()

    def detect_traffic(self, start: int, sample_count: int) -> np.ndarray:
        return self.samples[start : start + sample_count] != 0


def run_chain(source: gr.basic_block, *chain: gr.basic_block) -> np.ndarray:
    """Return the data of the vector sink that ends `chain`."""
    flowgraph = gr.top_block()
    flowgraph.connect(source, *chain)
    flowgraph.run()
    return np.array(chain[-1].data())


def modulate_bytes(modulation: str, data: bytes) -> np.ndarray:
    """Return the baseband samples of `data` at unit power, without the filter's delay."""
    if modulation == "gfsk":
        modulator, delay_symbols = digital.gfsk_mod(SAMPLES_PER_SYMBOL, GFSK_SENSITIVITY, 0.5), 2
    else:
        constellation, delay_symbols = digital.constellation_dqpsk().base(), 0
        modulator = digital.generic_mod(
            constellation, True, SAMPLES_PER_SYMBOL, excess_bw=ROLL_OFF, truncate=True
        )
    source = blocks.vector_source_b(list(data + 8 * TAIL))
    samples = run_chain(source, modulator, blocks.vector_sink_c())
    symbol_count = 8 * len(data) // BITS_PER_SYMBOL[modulation]
    samples = samples[delay_symbols * SAMPLES_PER_SYMBOL :][: symbol_count * SAMPLES_PER_SYMBOL]
    return samples / np.sqrt(np.mean(np.abs(samples) ** 2))


def make_traffic(
    modulation: str, payload_bytes: int, sample_count: int, rng: np.random.Generator
) -> Traffic:
    """Return packets with random payloads and pauses."""
    packet_bytes = len(PREAMBLE + ACCESS_CODE + TAIL) + payload_bytes
    length = 8 * packet_bytes // BITS_PER_SYMBOL[modulation] * SAMPLES_PER_SYMBOL
    intervals = rng.uniform(0.5, 1.5, sample_count // length) * length / DUTY_CYCLE
    starts = np.cumsum(intervals).astype(int)
    starts = starts[starts + length < sample_count]
    messages = {start: ACCESS_CODE + rng.bytes(payload_bytes) for start in starts.tolist()}
    data = b"".join(PREAMBLE + message + TAIL for message in messages.values())
    indices = np.add.outer(starts, np.arange(length)).ravel()
    samples = np.zeros(sample_count, np.complex64)
    carrier = np.exp(2j * np.pi * OFFSET_HZ / RATE_HZ * indices)
    samples[indices] = modulate_bytes(modulation, data) * carrier
    return Traffic(samples, messages)


def make_demodulator(modulation: str) -> list[gr.basic_block]:
    """Return the blocks from the received samples to bits, the channel filter first."""
    if modulation == "gfsk":
        taps = filter.firdes.low_pass(1, RATE_HZ, 0.8 * SYMBOL_RATE_HZ, SYMBOL_RATE_HZ / 4)
        return [
            filter.freq_xlating_fir_filter_ccf(1, taps, OFFSET_HZ, RATE_HZ),
            digital.gfsk_demod(SAMPLES_PER_SYMBOL, GFSK_SENSITIVITY),
        ]
    taps = filter.firdes.root_raised_cosine(
        1, RATE_HZ, SYMBOL_RATE_HZ, ROLL_OFF, 11 * SAMPLES_PER_SYMBOL
    )
    constellation = digital.constellation_dqpsk()
    return [
        filter.freq_xlating_fir_filter_ccf(1, taps, OFFSET_HZ, RATE_HZ),
        digital.symbol_sync_cc(digital.TED_GARDNER, SAMPLES_PER_SYMBOL, 0.1, 2.0, 1.0, 0.01),
        digital.diff_phasor_cc(),
        blocks.multiply_const_cc(np.exp(0.25j * np.pi)),
        digital.constellation_decoder_cb(constellation.base()),
        digital.map_bb(np.argsort(constellation.pre_diff_code()).tolist()),
        blocks.unpack_k_bits_bb(2),
    ]


def measure_packet_loss(modulation: str, samples: np.ndarray, messages: list[bytes]) -> float:
    """Return the fraction of `messages` that are not received from `samples` without a bit error.

    The link's packets have unit power in `samples`.
    """
    source, sink = blocks.vector_source_c(samples), blocks.vector_sink_b()
    bits = run_chain(source, *make_demodulator(modulation), sink).astype(np.uint8).tobytes()
    sent = (np.unpackbits(np.frombuffer(message, np.uint8)).tobytes() for message in messages)
    return float(np.mean([each not in bits for each in sent]))
