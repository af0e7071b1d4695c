"""known.py ROUNDS: spends its time in functions of several kinds, and prints each one's seconds."""
import json
import sys
import time


def loop():
    total = 0
    for number in range(150000):
        total += number % 7


def recurse(depth=22):
    return depth if depth < 2 else recurse(depth - 1) + recurse(depth - 2)


def numbers():
    for number in range(400):
        yield sum(range(number + 1000))


def generate():
    for _ in numbers():
        pass


class Model:
    def __init__(self):
        self.weights = sorted(str(number) for number in range(30000))


def größe():
    time.sleep(0.01)  # the sleeping line


FUNCTIONS = {"loop": loop, "recurse": recurse, "generate": generate, "__init__": Model,
             "größe": größe}
spent = dict.fromkeys(FUNCTIONS, 0)
for _ in range(int(sys.argv[1])):
    for name, function in FUNCTIONS.items():
        began = time.perf_counter()
        function()  # the calling line
        spent[name] += time.perf_counter() - began
print(json.dumps(spent))
