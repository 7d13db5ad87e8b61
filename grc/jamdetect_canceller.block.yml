id: jamdetect_canceller
label: Jammer Canceller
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
-   id: strict
    label: Strict
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: part
-   id: false_alarms_per_hour
    label: False Alarms per Hour
    dtype: real
    default: '0.1'
    hide: part

inputs:
-   domain: stream
    label: antenna
    dtype: complex
    multiplicity: ${ antennas }
-   domain: message
    id: command
    optional: true

outputs:
-   domain: stream
    label: cancelled
    dtype: complex
    multiplicity: ${ antennas }
-   domain: message
    id: events
    optional: true

asserts:
- ${ 2 <= antennas <= 16 }
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ reference != 'train' or train_seconds > 0 }
- ${ reference != 'profile' or len(profile) > 0 }
- ${ false_alarms_per_hour > 0 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.canceller(
            antennas=${antennas},
            sample_rate=${sample_rate},
            train_seconds=${ train_seconds if reference == 'train' else None },
            profile=${ profile if reference == 'profile' else None },
            strict=${strict},
            false_alarms_per_hour=${false_alarms_per_hour},
        )
        self.${id}.instance_name = "${id}"
    callbacks:
    - set_strict(${strict})
    - set_false_alarms_per_hour(${false_alarms_per_hour})

documentation: |-
    Outputs each antenna's stream with jammers cancelled, band by band. The channels must be coherent, but need no calibration. Without jamming, the samples pass unchanged.

    The outputs keep the inputs' sample indices and tags, and gain jamming_start and jamming_end. Connect all of them; use a Null Sink for unused outputs.

    Reference: the source of the clean reference. "Clean start" trains on the first seconds, and then delays the streams while the model is fitted. "Profile" reads a file from `jamdetect learn`, and avoids that delay.

    Strict: cancels every unfamiliar transmitter immediately. Otherwise the samples are buffered for about 35 ms after an alarm, until the source is classified; an unfamiliar transmitter passes, unless it masks a known emitter.

    False Alarms per Hour: the target false-alarm rate. A higher rate increases sensitivity.

    events and command: as those of the Jamming Detector.

file_format: 1
