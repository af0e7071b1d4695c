"""training_steps.py BATCHES STEPS: trains a small model on the CPU, and prints its median step."""
import statistics
import sys
import time

import nvtx
import torch

batches, steps = map(int, sys.argv[1:])
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
inputs, labels = torch.randn(128, 256), torch.randint(10, (128,))
durations = []
for _ in range(steps):
    began = time.perf_counter()
    with nvtx.annotate("step"):
        for _ in range(batches):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
    durations.append(time.perf_counter() - began)
print(statistics.median(durations))
