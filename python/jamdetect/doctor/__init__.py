"""Diagnosis of the installation, the drivers, attached radios and signal levels."""
