"""An operator right after the import, then three steps as a rank, fed by two forked workers."""

import torch

torch.empty(12345)
torch.hann_window(8, True, dtype=torch.float32)


def load_sample():
    return torch.eye(4)


class Samples:
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return load_sample()


torch.distributed.init_process_group(
    "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in torch.utils.data.DataLoader(Samples(), num_workers=2, multiprocessing_context="fork"):
    model(batch).sum().backward()
    optimizer.step()
