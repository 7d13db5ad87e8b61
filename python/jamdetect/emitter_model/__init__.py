"""The covariance model of clean input: noise plus one signature per known emitter."""
