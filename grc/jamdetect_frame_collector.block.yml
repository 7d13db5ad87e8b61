id: jamdetect_frame_collector
label: Frame Collector
category: '[Jamming Detection]'
flags: [python]

parameters:
-   id: antennas
    label: Antennas
    dtype: int
    default: '4'
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: frame_length
    label: Frame Length
    dtype: int
    default: '1024'

inputs:
-   domain: stream
    label: antenna
    dtype: complex
    multiplicity: ${ antennas }

outputs:
-   domain: stream
    label: frames
    dtype: complex
    vlen: ${ antennas * frame_length }

asserts:
- ${ 1 <= antennas <= 128 }
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ frame_length >= 1 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.frame_collector(
            antennas=${antennas},
            sample_rate=${sample_rate},
            frame_length=${frame_length},
        )

documentation: |-
    Gathers the antennas' streams into frames, for the detector blocks that take frames. The Jamming Detector needs none.

    Each output vector holds Frame Length samples of the first antenna, then of the second, and so on. About a millisecond is a good length. Samples that do not fill a last frame are dropped.

    The first input's tags move to their frame, with their index in the frame as their srcid.

file_format: 1
