id: jamdetect_rtl_tcp_source
label: rtl_tcp Source
category: '[Jamming Detection]'
flags: [python, throttle]

parameters:
-   id: address
    label: Address
    dtype: string
    default: 127.0.0.1:1234
-   id: frequency
    label: Frequency (Hz)
    dtype: real
    default: 433.92e6
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: 1.024e6
-   id: gain_db
    label: Gain (dB)
    dtype: real
    default: '25'
-   id: settings
    label: Settings
    dtype: raw
    default: '{}'
    hide: part
-   id: timeout_seconds
    label: Timeout (s)
    dtype: real
    default: '5'
    hide: part

outputs:
-   label: samples
    domain: stream
    dtype: complex

asserts:
- ${ 225e3 < sample_rate <= 300e3 or 900e3 < sample_rate <= 3.2e6 }
- ${ 0 < frequency < 2**32 }
- ${ -10 <= gain_db <= 50 }
- ${ timeout_seconds > 0 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.rtl_tcp_source(
            address=${address},
            frequency=${frequency},
            sample_rate=${sample_rate},
            gain_db=${gain_db},
            settings=${settings},
            timeout_seconds=${timeout_seconds},
        )
    callbacks:
    - set_frequency(${frequency})

documentation: |-
    Receives from an RTL-SDR through an rtl_tcp server at HOST or HOST:PORT. Full scale is 1.0.

    Frequency can be changed while it runs. The samples from before the retune has settled are discarded, and the first one after it is tagged, so a detector keeps one reference for each frequency.

    Gain is rounded to the tuner's nearest step. Automatic gain is off.

    Settings: a dictionary with any of biastee, direct_samp, offset_tune and ppm, such as {"biastee": True}.

    A lost connection is opened again and tagged as a gap. The flowgraph fails after Timeout without data or without a connection.

file_format: 1
