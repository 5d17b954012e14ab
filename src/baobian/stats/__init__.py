"""Metrics, statistical tests, data splits and calibration, on NumPy arrays."""
