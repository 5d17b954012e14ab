"""Directory labelling and tuning trials, in one process or distributed with Ray."""
