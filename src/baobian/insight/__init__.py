"""Evaluation, method comparison, data audit, plots and the review report."""
