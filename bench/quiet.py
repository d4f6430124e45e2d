"""Keeping one contender's threads out of the next one's time."""

import time


def wait_for_idle_threads():
    """Those of BLAS and OpenMP spin on for up to a tenth of a second after their last call."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return
