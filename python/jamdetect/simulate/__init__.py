"""Simulated signals with ground truth: an array, legitimate emitters, a front end and jammers.

>>> samples, episodes = render(preset("dual", seed=3))
>>> samples.shape, len(episodes)
((2, 2000000), 6)
"""

from jamdetect.ground_truth import Episode
from jamdetect.simulate.custom_waveform import CustomWaveform, load_waveform
from jamdetect.simulate.emitters import MODULATIONS, Emitter
from jamdetect.simulate.export import as_recording, write_scene
from jamdetect.simulate.fading import Fading
from jamdetect.simulate.front_end import FrontEnd, RepeatedBuffer
from jamdetect.simulate.injection import inject
from jamdetect.simulate.jammers import ALL_JAMMER_KINDS, JAMMER_KINDS, Jammer
from jamdetect.simulate.level_changes import LevelChange
from jamdetect.simulate.noise_floor import measure_noise_floor
from jamdetect.simulate.presets import PRESETS, make_scenario, preset
from jamdetect.simulate.propagation import Place
from jamdetect.simulate.scene import Renderer, Scenario, Scene, render
from jamdetect.simulate.schedules import ladder
from jamdetect.simulate.sinr_loss import compute_sinr_loss_db
from jamdetect.simulate.sites import site

__all__ = [
    "ALL_JAMMER_KINDS",
    "JAMMER_KINDS",
    "MODULATIONS",
    "PRESETS",
    "CustomWaveform",
    "Emitter",
    "Episode",
    "Fading",
    "FrontEnd",
    "Jammer",
    "LevelChange",
    "Place",
    "Renderer",
    "RepeatedBuffer",
    "Scenario",
    "Scene",
    "as_recording",
    "compute_sinr_loss_db",
    "inject",
    "ladder",
    "load_waveform",
    "make_scenario",
    "measure_noise_floor",
    "preset",
    "render",
    "site",
    "write_scene",
]
