id: jamdetect_sensor_reporter
label: Sensor Reporter
category: '[Jamming Detection]'
flags: [python]

parameters:
-   id: sensor_name
    label: Name
    dtype: string
    default: sensor
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: period_seconds
    label: Round (s)
    dtype: real
    default: '1.0'
-   id: position
    label: Position
    dtype: raw
    default: None
-   id: in_degrees
    label: Position In
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['Metres east, north', 'Latitude, longitude']
    hide: part
-   id: frequency_hz
    label: Frequency (Hz)
    dtype: raw
    default: None
    hide: part
-   id: gain_db
    label: Gain (dB)
    dtype: raw
    default: None
    hide: part
-   id: use_clock
    label: Name Rounds By
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: [Counting from 0, Time of day]
    hide: part
-   id: state
    label: State File
    dtype: file_save
    default: ''
    hide: ${ 'none' if state else 'part' }

inputs:
-   domain: stream
    label: samples
    dtype: complex

outputs:
-   domain: message
    id: reports

asserts:
- ${ 1 <= len(sensor_name) <= 64 }
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ max(0.005, 1280 / sample_rate) <= period_seconds <= 3600 }
- ${ position is None or len(position) == 2 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.sensor_reporter(
            name=${sensor_name},
            sample_rate=${sample_rate},
            period_seconds=${period_seconds},
            frequency_hz=${frequency_hz},
            gain_db=${gain_db},
            position=${position},
            in_degrees=${in_degrees},
            use_clock=${use_clock},
            state=${state},
        )
    callbacks:
    - set_position(${position})
    - set_gain_db(${gain_db})

documentation: |-
    One sensor of a crowd. Once per round it reports the power of noise and jamming to a Report Fuser. Ordinary bursts and lawful carriers do not count. It trains on its first second of input, and then decides which signals are jamming as the detector blocks do.

    Name: must be unique. A fuser accepts one report per name and round.

    Position: None, or a pair such as (120, 40). With positions the fuser detects jammers that few sensors receive, and estimates their position.

    Frequency, Gain: are included in each report, with the sample rate. When one changes, the fuser re-estimates this sensor's noise floor. A radio's tags keep frequency and rate current; for the gain, use the radio's own variable here. Turn AGC off.

    State File: keeps the clean reference from one run to the next. Without it, a pulsed jammer that is already on at the start is taken for traffic. Delete the file to retrain.

    Name Rounds By: the time of day for sensors that start at different times, with their clocks set by NTP.

file_format: 1
