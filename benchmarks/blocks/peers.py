"""The peers: equivalent measurements from GNU Radio's own C++ blocks. They detect nothing."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

from gnuradio import blocks, fft, gr

Port = tuple[gr.basic_block, int]
Chains = list[list[gr.basic_block | Port]]


def _build_fft_chains(sources: Sequence[gr.basic_block], bin_count: int) -> Chains:
    return [
        [
            source,
            blocks.stream_to_vector(gr.sizeof_gr_complex, bin_count),
            fft.fft_vcc(bin_count, True, fft.window.hann(bin_count)),
        ]
        for source in sources
    ]


def build_spectrum_graph(
    sources: Sequence[gr.basic_block], frame_length: int, bin_count: int = 256
) -> Chains:
    """Return the chains of blocks that give each antenna's mean spectrum in each frame."""
    return [
        [
            *chain,
            blocks.complex_to_mag_squared(bin_count),
            blocks.integrate_ff(frame_length // bin_count, bin_count),
            blocks.null_sink(gr.sizeof_float * bin_count),
        ]
        for chain in _build_fft_chains(sources, bin_count)
    ]


def build_covariance_graph(
    sources: Sequence[gr.basic_block], frame_length: int, band_count: int = 8
) -> Chains:
    """Return the chains of blocks that give each frame's covariance across antennas, by band."""
    chains = _build_fft_chains(sources, band_count)
    for first, second in combinations_with_replacement([chain[-1] for chain in chains], 2):
        multiplier = blocks.multiply_conjugate_cc(band_count)
        integrator = blocks.integrate_cc(frame_length // band_count, band_count)
        sink = blocks.null_sink(gr.sizeof_gr_complex * band_count)
        chains += [[second, (multiplier, 1)], [first, multiplier, integrator, sink]]
    return chains
