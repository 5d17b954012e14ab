"""A trained method with its labels and calibration, aspects, explanations and the model file."""
