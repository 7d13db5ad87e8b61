id: jamdetect_dashboard
label: Jamming Dashboard
category: '[Jamming Detection]'
flags: [python]

parameters:
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: seconds
    label: Width (s)
    dtype: real
    default: '10'
-   id: gui_hint
    label: GUI Hint
    dtype: gui_hint
    default: ''
    hide: part

inputs:
-   domain: stream
    label: samples
    dtype: complex
-   domain: stream
    label: score
    dtype: float
-   domain: message
    id: events

asserts:
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ seconds > 0 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.dashboard(
            sample_rate=${sample_rate},
            seconds=${seconds},
        )
        self._${id}_win = self.${id}.widget
        ${gui_hint() % ('self._%s_win' % id)}

documentation: |-
    Shows a detector's state, its score against the threshold, a spectrogram with a box on each event, and the list of events.

    Connect one antenna's stream to samples, and the detector's Score Output and events to the others.

    Width: the time span of the plots.

    GUI Hint: the widget's position, as [tab_id@tab_index]: [row, col, row_span, col_span].

file_format: 1
