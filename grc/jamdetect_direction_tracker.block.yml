id: jamdetect_direction_tracker
label: Direction Tracker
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
-   id: frame_length
    label: Frame Length
    dtype: int
    default: '1024'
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
-   id: method
    label: Method
    dtype: enum
    default: repaired
    options: [repaired, printed]
    option_labels: [Repaired, As printed]
    hide: ${ 'all' if reference == 'profile' else 'part' }
-   id: step
    label: Step
    dtype: real
    default: '0.25'
    hide: ${ 'all' if reference == 'profile' or method == 'printed' else 'part' }

inputs:
-   domain: stream
    label: frames
    dtype: complex
    vlen: ${ antennas * frame_length }

outputs:
-   domain: stream
    label: features
    dtype: complex
    vlen: ${ antennas }

asserts:
- ${ 2 <= antennas <= 128 }
- ${ frame_length >= 1 }
- ${ 1e3 <= sample_rate <= 1e9 }
- ${ reference != 'train' or train_seconds > 0 }
- ${ reference != 'profile' or len(profile) > 0 }
- ${ 0 < step < 1 }

templates:
    imports: from gnuradio import jamdetect
    make: |-
        jamdetect.direction_tracker(
            antennas=${antennas},
            sample_rate=${sample_rate},
            frame_length=${frame_length},
            train_seconds=${ train_seconds if reference == 'train' else None },
            profile=${ profile if reference == 'profile' else None },
            method=${ None if reference == 'profile' else repr(str(method)) },
            step=${ None if reference == 'profile' else step },
        )

documentation: |-
    Whitens each frame with the training covariance, and tracks the principal direction of the residual. Its input is a Frame Collector with the same Antennas and Frame Length; its output goes to a Clusterer. A Frame Length of 1 gives the paper's one snapshot per block.

    Each output vector is one frame's feature: the direction, with its strength as the norm. It is NaN for a frame that holds NaN or infinity, and zero if an antenna has no signal.

    The block has no output during training. It then outputs the training frames' features, each whitened with a covariance that excludes that frame. The first has the tag "training", whose value includes their count.

    Reference: the source of the clean reference. "Clean start" trains on the first seconds, which must be free of jamming. "Profile" reads a file from `jamdetect learn --detector direction`; the channels' gains and phases must be as they were then. With "None" a jammer that is present from the start is undetectable, so the verdict is at best "unchanged".

    Method: "As printed" is the paper's real embedding and Re/Im feature, for comparison only.

    Step: the weight of each new frame. A smaller step detects slightly weaker continuous jammers, but misses short bursts and is slow to end the alarm.

file_format: 1
