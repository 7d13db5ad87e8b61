id: jamdetect_scene_source
label: Scene Source
category: '[Jamming Detection]'
flags: [python, throttle]

parameters:
-   id: scene
    label: Scene
    dtype: string
    default: quad
    options: [quad, crowded, restless, mixed, carrier, newcomer, creeping, indoor, mobile, hopping, cellular, industrial, ism, voice, broadcast, link, changing, repeated-buffer, desensitized, low-gain, uplink]
-   id: antennas
    label: Antennas
    dtype: int
    default: '4'
-   id: sample_rate
    label: Sample Rate
    dtype: real
    default: samp_rate
-   id: seed
    label: Seed
    dtype: int
    default: '1'
    hide: part
-   id: seconds
    label: Length (s)
    dtype: raw
    default: None
-   id: jammer
    label: Jammer
    dtype: string
    default: scene
    options: [scene, 'off', noise, tone, chirp, pulsed, reactive, lookalike, multitone, hopping, modulated, fm-noise, triangle, free-running, random-pulsed, repeater, creeping]
    option_labels: [The scene's own, 'Off', Noise, Tone, Chirp, Pulsed, Reactive, Look-alike, Multi-tone, Hopping, Modulated, FM noise, Triangle sweep, Free-running sweep, Random pulses, Repeater, Creeping]
-   id: jnr_db
    label: JNR (dB)
    dtype: real
    default: '10'
    hide: ${ 'part' if jammer in ('scene', 'off') else 'none' }
-   id: bearing_deg
    label: Bearing (deg)
    dtype: real
    default: '30'
    hide: ${ 'part' if jammer in ('scene', 'off') else 'none' }
-   id: quiet_seconds
    label: Quiet Start (s)
    dtype: real
    default: '1.2'
    hide: part
-   id: real_time
    label: Real Time
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
-   id: calibrated
    label: Calibrated
    dtype: bool
    default: 'False'
    options: ['False', 'True']
    option_labels: ['No', 'Yes']
    hide: ${ 'none' if calibrated else 'part' }

outputs:
-   domain: stream
    label: antenna
    dtype: complex
    multiplicity: ${ antennas }

asserts:
- ${ 1 <= antennas <= 128 }
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ seed >= 0 }
- ${ seconds is None or seconds >= 0 }
- ${ -60 <= jnr_db <= 90 }
- ${ quiet_seconds >= 0 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.scene_source(
            scene=${scene},
            antennas=${antennas},
            sample_rate=${sample_rate},
            seed=${seed},
            seconds=${seconds},
            jammer=${jammer},
            jnr_db=${jnr_db},
            bearing_deg=${bearing_deg},
            quiet_seconds=${quiet_seconds},
            real_time=${real_time},
            calibrated=${calibrated},
        )
    callbacks:
    - set_jammer(${jammer})
    - set_jnr_db(${jnr_db})
    - set_bearing_deg(${bearing_deg})

documentation: |-
    A simulated receiver: an antenna array, bursty legitimate emitters, a front end and jammers.

    Scene: a scene name of `jamdetect simulate`. Seed determines its random emitters.

    Length: None for the scene's own, and 0 for unlimited.

    Jammer: the scene's own jammers, none, or a replacement jammer of the selected kind. The replacement is off during the Quiet Start, so that a detector can train. Its kind, its JNR (power over the noise, per antenna) and its Bearing (clockwise from the array's front) can follow sliders.

    Calibrated: gives all channels the same gain and phase. A detector then finds bearings with its own Calibrated set, and the scene's Array: a circle with adjacent antennas half a wavelength apart, which is circular:0.1221 for four antennas and circular:0.1469 for five, at 868 MHz.

    Real Time: paces the output at the sample rate, so that no Throttle is needed. Otherwise samples are produced as fast as they are consumed.

file_format: 1
