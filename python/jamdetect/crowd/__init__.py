"""Fusion of reports from a crowd of sensors, some of which may be malicious.

samples ──► meter ──► reports ──► rounds ──► noise floors ──► method ──► verdicts ──► start, end
"""
