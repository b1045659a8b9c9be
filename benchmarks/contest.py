"""One run of one contender. The runner starts this, and reads the samples and the outcome from a file."""

import pickle
import sys
from pathlib import Path

from benchmarks import jobs
from benchmarks.trial import Trial

if __name__ == "__main__":
    job, contender, count, data, work, answer = sys.argv[1:]
    trial = Trial(contender, int(count), Path(data), Path(work))
    outcome = jobs.load(job).contenders[contender](trial)
    Path(answer).write_bytes(pickle.dumps((trial.samples, outcome)))
