id: jamdetect_jamming_detector
label: Jamming Detector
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
-   id: reference
    label: Reference
    dtype: enum
    default: train
    options: [train, profile, self]
    option_labels: [Clean start, Profile, None (trains on itself)]
-   id: train_seconds
    label: Clean Time (s)
    dtype: real
    default: '1.0'
    hide: ${ 'none' if reference == 'train' else 'all' }
-   id: profile
    label: Profile
    dtype: file_open
    default: ''
    hide: ${ 'none' if reference == 'profile' else 'all' }
-   id: detector
    label: Detector
    dtype: string
    default: ''
    options: ['', map, energy, floor, direction, jsts]
    option_labels: [Default, Emitter map, Energy, Floor, Direction, JSTS]
    hide: part
-   id: pass_through
    label: Pass Through
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: part
-   id: hold_seconds
    label: Hold (s)
    dtype: real
    default: '0.1'
    hide: ${ 'part' if pass_through else 'all' }
-   id: score_output
    label: Score Output
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: part
-   id: false_alarms_per_hour
    label: False Alarms per Hour
    category: Alarm
    dtype: real
    default: '0.1'
    hide: part
-   id: min_duration_seconds
    label: Minimum Duration (s)
    category: Alarm
    dtype: real
    default: '0'
    hide: part
-   id: strict
    label: Strict
    category: Alarm
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: part
-   id: hog_share
    label: Hog Share
    category: Alarm
    dtype: real
    default: '0.5'
    hide: part
-   id: protect
    label: Protected Bands (Hz)
    category: Alarm
    dtype: raw
    default: '[]'
    hide: part
-   id: status_seconds
    label: Status Period (s)
    category: Alarm
    dtype: real
    default: '0'
    hide: part
-   id: array
    label: Array
    category: Bearing
    dtype: string
    default: ''
    hide: part
-   id: calibrated
    label: Calibrated
    category: Bearing
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: part
-   id: frequency
    label: Centre Frequency
    category: Bearing
    dtype: real
    default: '0'
    hide: part

inputs:
-   domain: stream
    label: antenna
    dtype: complex
    multiplicity: ${ antennas }
-   domain: message
    id: command
    optional: true

# GRC numbers hidden ports too, so the first entry is the score when nothing passes through.
outputs:
-   domain: stream
    label: iq/score
    dtype: ${ 'complex' if pass_through else 'float' }
    multiplicity: ${ antennas if pass_through else 1 }
    hide: ${ not (pass_through or score_output) }
-   domain: stream
    label: score
    dtype: float
    hide: ${ not (pass_through and score_output) }
-   domain: message
    id: events
    optional: true

asserts:
- ${ 1 <= antennas <= 16 }
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ reference != 'train' or train_seconds > 0 }
- ${ reference != 'profile' or len(profile) > 0 }
- ${ 0 <= hold_seconds <= 1 }
- ${ false_alarms_per_hour > 0 }
- ${ min_duration_seconds >= 0 }
- ${ 0 < hog_share <= 1 }
- ${ all(0 <= low < high for low, high in protect) }
- ${ status_seconds >= 0 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.jamming_detector(
            antennas=${antennas},
            sample_rate=${sample_rate},
            detector=${detector},
            train_seconds=${ train_seconds if reference == 'train' else None },
            profile=${ profile if reference == 'profile' else None },
            false_alarms_per_hour=${false_alarms_per_hour},
            min_duration_seconds=${min_duration_seconds},
            strict=${strict},
            hog_share=${hog_share},
            protect=${protect},
            status_seconds=${status_seconds},
            array=${array},
            calibrated=${calibrated},
            frequency=${frequency},
            pass_through=${pass_through},
            hold_seconds=${hold_seconds},
            score_output=${score_output},
        )
        self.${id}.instance_name = "${id}"
    callbacks:
    - set_false_alarms_per_hour(${false_alarms_per_hour})
    - set_min_duration_seconds(${min_duration_seconds})
    - set_strict(${strict})
    - set_hog_share(${hog_share})
    - set_protect(${protect})

documentation: |-
    Trains a model of the clean band, and reports each signal that the model does not explain: its onset, kind, band and power.

    Connect one stream for each antenna, directly from the radio, with AGC off. It detects lost samples and retunes from the tags of UHD and SoapySDR sources.

    Detector: the default is the emitter map, or the profile's detector. Type module:Class for your own.

    Reference: the source of the clean reference. "Clean start" trains on the first seconds, which must be free of jamming. "Profile" reads a file from `jamdetect learn` or from the save command. With "None" a jammer that is present from the start is undetectable, so the verdict is at best "unchanged".

    Pass Through: copies the input to the output, with the tags jamming_start and jamming_end. It lags by Hold, so that a tag can be attached to the sample where the event began or ended.

    Score Output: adds a last, float output with one score for each frame. The threshold is at 1; NaN means not scored.

    False Alarms per Hour: the target false-alarm rate. A higher rate increases sensitivity.

    Minimum Duration: shorter events are discarded.

    Strict: counts an unfamiliar transmitter as jamming. Otherwise it counts when it denies a packet channel or a protected band, or holds one for more than Hog Share of the last 10 s.

    Protected Bands: absolute ranges, such as [(868.2e6, 868.4e6)], that count as channels in use. They need the center frequency.

    Status Period: the interval between status events, which serve as a heartbeat; 0 disables them.

    Array: linear:SPACING or circular:RADIUS in meters, or a file of positions. Events then carry bearing_deg, if the profile was calibrated with `jamdetect calibrate`, or if Calibrated is set because the receiver's channels are already phase-calibrated. A Centre Frequency of 0 takes it from the source's rx_freq tag.

    events: PMT dictionaries whose "event" is start, update, end, health, status or summary.

    command: the symbol retrain, or a pair or dictionary with the key retrain, save or load; the last two have a profile's path as the value.

file_format: 1
