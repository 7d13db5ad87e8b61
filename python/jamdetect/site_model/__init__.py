"""A model of the site from its spectrogram alone: no antenna directions, so fading is harmless."""
