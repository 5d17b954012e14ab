"""The child process of `run_in_peer_environment`: a pickled call on stdin, its metrics as JSON on stdout."""

import json
import pickle
import sys

from benchmarks.measurement import call_with_peak_memory

print(json.dumps(call_with_peak_memory(*pickle.load(sys.stdin.buffer))))
