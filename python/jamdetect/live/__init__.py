"""The runtime of a long-running monitor, around detection. No module here imports GNU Radio."""
