id: jamdetect_clusterer
label: Clusterer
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
-   id: false_alarms_per_hour
    label: False Alarms per Hour
    dtype: real
    default: '0.1'
    hide: part
-   id: min_duration_seconds
    label: Minimum Duration (s)
    dtype: real
    default: '0'
    hide: part
-   id: score_output
    label: Score Output
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: part

inputs:
-   domain: stream
    label: features
    dtype: complex
    vlen: ${ antennas }

outputs:
-   domain: stream
    label: score
    dtype: float
    hide: ${ not score_output }
-   domain: message
    id: events
    optional: true

asserts:
- ${ 2 <= antennas <= 128 }
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ false_alarms_per_hour > 0 }
- ${ min_duration_seconds >= 0 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.clusterer(
            antennas=${antennas},
            sample_rate=${sample_rate},
            false_alarms_per_hour=${false_alarms_per_hour},
            min_duration_seconds=${min_duration_seconds},
            score_output=${score_output},
        )
        self.${id}.instance_name = "${id}"
    callbacks:
    - set_false_alarms_per_hour(${false_alarms_per_hour})
    - set_min_duration_seconds(${min_duration_seconds})

documentation: |-
    Partitions the features from a Direction Tracker into a clean and a jammed cluster, and raises the alarm. It sets its threshold from the features that the tracker tags as training; that tag also carries the frame length, the method and any profile.

    Sample Rate: that of the antennas' streams.

    False Alarms per Hour: the target false-alarm rate. A higher rate increases sensitivity.

    Minimum Duration: shorter events are discarded.

    Score Output: adds a float output with one score for each feature. The threshold is at 1; NaN means not scored.

    events: PMT dictionaries whose "event" is start, end, health or summary. This block receives no samples, so every event is jamming of the kind "other", with no power or band. The Jamming Detector, with "direction" as its detector, also characterizes events.

file_format: 1
