id: jamdetect_event_sink
label: Event Sink
category: '[Jamming Detection]'
flags: [python]

parameters:
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: print_as
    label: Print
    dtype: string
    default: text
    options: [text, json, none]
    option_labels: [Readable lines, JSON lines, Nothing]
-   id: path
    label: Log File
    dtype: file_save
    default: ''
    hide: ${ 'none' if path else 'part' }

inputs:
-   domain: message
    id: events

asserts:
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ print_as in ('text', 'json', 'none') }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.event_sink(
            path=${path},
            sample_rate=${sample_rate},
            print_as=${print_as},
        )

documentation: |-
    Prints the events of one or more detectors, and appends them to a log.

    Sample Rate: converts sample indices to seconds in the readable lines.

    Log File: one JSON object per line, with the UTC time at which it was logged. Lines are never written partially. A full disk causes a warning, and detection continues.

file_format: 1
