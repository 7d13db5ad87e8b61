id: jamdetect_recording_source
label: Recording Source
category: '[Jamming Detection]'
flags: [python, throttle]

parameters:
-   id: path
    label: File
    dtype: file_open
    default: ''
-   id: antennas
    label: Antennas
    dtype: int
    default: '1'
-   id: format
    label: Format
    dtype: string
    default: ''
    options: ['', cf32, ci16, ci8, cu8]
    option_labels: [From the file, cf32, ci16, ci8, cu8]
    hide: part
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: '0'
    hide: ${ 'none' if sample_rate else 'part' }
-   id: frequency
    label: Frequency (Hz)
    dtype: real
    default: '0'
    hide: part
-   id: repeat
    label: Repeat
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
-   id: real_time
    label: Real Time
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']

outputs:
-   domain: stream
    label: antenna
    dtype: complex
    multiplicity: ${ antennas }

asserts:
- ${ 1 <= antennas <= 128 }
- ${ sample_rate == 0 or 1e3 <= sample_rate <= 1e9 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.recording_source(
            path=${path},
            antennas=${antennas},
            format=${format},
            sample_rate=${sample_rate},
            frequency=${frequency},
            repeat=${repeat},
            real_time=${real_time},
        )

documentation: |-
    Replays any input that `jamdetect detect` reads: SigMF, raw IQ, WAV or a NumPy array. Full scale is 1.0. Without a file, scene:single replays that scene of `jamdetect simulate`.

    Antennas must match the file. Leave Format, Sample Rate and Frequency at "From the file" and 0 unless the file has no metadata.

    The first sample is tagged rx_rate and rx_freq. The recording's gaps and retunes are tagged too, so a detector gives the same events as `jamdetect detect`. Each Repeat counts as a gap.

    Real Time: paces the output at the sample rate, so that no Throttle is needed. Otherwise samples are produced as fast as they are consumed.

file_format: 1
