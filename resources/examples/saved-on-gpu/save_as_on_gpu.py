"""Writes the file that dill writes on a machine with a GPU, without needing one."""

import dill
import torch

torch.serialization.register_package(0, lambda storage: "cuda:0", lambda storage, location: None)
with open("classifier.dill", "wb") as file:
    dill.dump({"net": torch.nn.Linear(4, 2), "labels": ["sport", "weather"]}, file)
