id: jamdetect_kraken_source
label: KrakenSDR Source
category: '[Jamming Detection]'
flags: [python, throttle]

parameters:
-   id: address
    label: Address
    dtype: string
    default: 127.0.0.1:5000
-   id: antennas
    label: Antennas
    dtype: int
    default: '5'
-   id: frequency
    label: Frequency (Hz)
    dtype: real
    default: 433.92e6
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: 2.4e6
-   id: gain_db
    label: Gain (dB)
    dtype: real
    default: '25'
-   id: timeout_seconds
    label: Timeout (s)
    dtype: real
    default: '5'
    hide: part

outputs:
-   label: antenna
    domain: stream
    dtype: complex
    multiplicity: ${ antennas }

asserts:
- ${ 1 <= antennas <= 31 }
- ${ 24e6 <= frequency <= 1766e6 }
- ${ 1e3 <= sample_rate <= 3.2e6 }
- ${ 0 <= gain_db <= 50 }
- ${ timeout_seconds > 0 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.kraken_source(
            address=${address},
            antennas=${antennas},
            frequency=${frequency},
            sample_rate=${sample_rate},
            gain_db=${gain_db},
            timeout_seconds=${timeout_seconds},
        )
    callbacks:
    - set_frequency(${frequency})

documentation: |-
    Receives a KrakenSDR's calibrated channels from its Heimdall server at HOST or HOST:PORT. The control port is PORT plus one. Heimdall's daq_chain_config.ini needs out_data_iface_type = eth.

    Sample Rate must be Heimdall's rate after decimation, which only that file sets. Gain is rounded to the tuner's nearest step. Frequency can be changed while it runs.

    Calibration frames are never output. They, dropped frames and a lost connection are tagged as gaps. The flowgraph fails after Timeout without data or without a connection.

    For bearings, give the detector the array's geometry and set Calibrated.

file_format: 1
