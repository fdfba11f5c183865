"""The job that scripts/demo attaches to: a small transformer, on a GPU if there is one."""

import ctypes

import torch
from torch import nn

VOCABULARY, WIDTH, LENGTH = 512, 128, 64
PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616D61, -1


def main() -> None:
    # Where Yama is on, as on Ubuntu, attaching would otherwise need sudo.
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(PR_SET_PTRACER_ANY))

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_num_threads(1)
    layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH),
        nn.TransformerEncoder(layer, 2, enable_nested_tensor=False),
        nn.Linear(WIDTH, VOCABULARY),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    loader = torch.utils.data.DataLoader(torch.randint(VOCABULARY, (4096, LENGTH)), batch_size=8)

    print(f"training with torch {torch.__version__} on {device}", flush=True)
    while True:
        for batch in loader:
            tokens = batch.to(device)
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
            optimizer.step()


if __name__ == "__main__":
    main()
