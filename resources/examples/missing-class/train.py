from dataclasses import dataclass

import torch


@dataclass
class OurTrainingArguments:
    learning_rate: float = 3e-5
    epochs: int = 4
    temperature: float = 0.05


if __name__ == "__main__":
    torch.save(OurTrainingArguments(temperature=0.25), "training_args.bin")
