"""loader.py WORKERS: real PyTorch with a slow data set, feeding PoCL."""
import sys
import time

import torch


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 240

    def __getitem__(self, index):
        row = torch.full([4], index)
        time.sleep(0.01)  # the slow line
        return row


batches = iter(torch.utils.data.DataLoader(Slow(), batch_size=4, num_workers=int(sys.argv[1])))
import pocl  # noqa: E402 (its threads would not survive the workers' fork)

launch = pocl.launcher("small", 1000000)
for batch in batches:  # the waiting line
    launch()
    pocl.finish()
