"""Classification and parameter estimation of a detected signal."""
