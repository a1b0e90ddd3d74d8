"""Trains a small language model for a moment and saves it, for the docs' images: train_sample.py FILE"""

from __future__ import annotations

import sys

import torch
from torch import nn

VOCABULARY, WIDTH = 2000, 128


def main(path: str) -> None:
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(WIDTH, nhead=4, dim_feedforward=4 * WIDTH, batch_first=True)
    model = nn.ModuleDict(
        {
            "embedding": nn.Embedding(VOCABULARY, WIDTH),
            "encoder": nn.TransformerEncoder(layer, num_layers=4),
            "head": nn.Linear(WIDTH, VOCABULARY),
        }
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(30):
        tokens = torch.randint(VOCABULARY, (8, 16))
        logits = model["head"](model["encoder"](model["embedding"](tokens)))
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    state = {"step": 30, "loss": loss.item(), "model": model.state_dict()}
    torch.save({**state, "optimizer": optimizer.state_dict()}, path)


if __name__ == "__main__":
    main(sys.argv[1])
