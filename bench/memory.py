"""Measuring peak memory from within the process."""

import ctypes
import gc
import re
import sys
from pathlib import Path


class PeakMemory:
    """The rise of the process's resident memory, in MB. Only Linux can reset its peak."""

    def __init__(self):
        gc.collect()
        if sys.platform == "linux":
            ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be reused unseen
            Path("/proc/self/clear_refs").write_text("5")
        self._start = self.peak()

    def rise(self):
        return self.peak() - self._start

    @staticmethod
    def peak():
        if sys.platform != "linux":
            return float("nan")
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6
