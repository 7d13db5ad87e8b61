id: jamdetect_report_fuser
label: Report Fuser
category: '[Jamming Detection]'
flags: [python]

parameters:
-   id: train_rounds
    label: Training (rounds)
    dtype: int
    default: '100'
-   id: method
    label: Method
    dtype: string
    default: witness
    options: [witness, roles, roles-printed, reputation, median]
    option_labels: [Witness, Role-Changing, Role-Changing as printed, Reputation, Median]
-   id: min_sensors
    label: Fewest Sensors
    dtype: int
    default: '3'
    hide: part
-   id: period_seconds
    label: Round (s)
    dtype: real
    default: '1.0'
    hide: part
-   id: late_rounds
    label: Wait (rounds)
    dtype: int
    default: '2'
    hide: part
-   id: state
    label: State File
    dtype: file_save
    default: ''
    hide: ${ 'none' if state else 'part' }

inputs:
-   domain: message
    id: reports

outputs:
-   domain: message
    id: verdicts
    optional: true
-   domain: message
    id: events
    optional: true

asserts:
- ${ train_rounds >= 5 }
- ${ min_sensors >= 2 }
- ${ 1e-3 <= period_seconds <= 3600 }
- ${ 1 <= late_rounds <= 200 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.report_fuser(
            train_rounds=${train_rounds},
            method=${method},
            min_sensors=${min_sensors},
            period_seconds=${period_seconds},
            late_rounds=${late_rounds},
            state=${state},
        )
        self.${id}.instance_name = "${id}"

documentation: |-
    Fuses the reports of several Sensor Reporters, some of which may send falsified reports.

    verdicts: one dictionary per round, with `jammed` (None in training and with too few sensors), the `distrusted` sensors, and the jammer's `x_m` and `y_m` if the sensors have positions.

    events: `start` after three jammed rounds, `end` after three clear ones, and `health` when too few sensors report.

    Training: the band must be clear for this long at the start.

    Round: needed only for reports that give a time.

    Wait: a round closes once every sensor has reported it, or most sensors are this many rounds ahead. Branches without a throttle drift apart, and need a larger value.

    State File: persists noise floors and trust across runs.

    Malformed reports are counted and dropped. To receive reports from a network, use `jamdetect fuse`, which identifies each sender.

file_format: 1
