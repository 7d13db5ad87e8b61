"""Array calibration and direction finding."""
