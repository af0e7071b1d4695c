"""gaps.py [STEPS]: leaves the device idle in two functions, and prints each one's seconds."""
import json
import sys
import time

import pocl

spent = {"prepare": 0, "rest": 0}


def prepare():
    total = 0
    for number in range(600000):  # the hot line
        total += number % 7


def rest():
    time.sleep(0.04)  # the sleeping line


def timed(function):
    began = time.perf_counter()
    function()
    spent[function.__name__] += time.perf_counter() - began


small, large = pocl.launcher("small", 1000000), pocl.launcher("large", 4000000)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 40):
    small()  # launches small
    pocl.finish()
    timed(rest)
    timed(prepare)
    large()  # launches large
    pocl.finish()
print(json.dumps(spent))
