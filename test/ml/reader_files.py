"""Writes ordinary files of many kinds into a folder, and prints what the libraries say of them as JSON."""

import argparse
import collections
import datetime
import json
import os
import pickle
import sys
import warnings

import joblib
import numpy as np
import pandas as pd
import scipy.sparse
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import transformers
from sklearn.utils import all_estimators
from torch import _weights_only_unpickler as restricted
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

ESTIMATORS = """LogisticRegression SGDClassifier SVC KNeighborsClassifier GradientBoostingClassifier MLPClassifier PCA KMeans
HistGradientBoostingClassifier GaussianNB OneHotEncoder SimpleImputer SelectKBest IsolationForest Ridge""".split()


def ordinary_files():
    os.mkdir("ordinary")
    x, y = np.random.default_rng(0).random((40, 12)), np.arange(40) % 2
    for name, estimator in all_estimators():
        if name in ESTIMATORS:
            joblib.dump(estimator().fit(x, y), f"ordinary/{name}.joblib")
    days = pd.date_range("2024-01-01", periods=3, tz="Europe/Paris")
    columns = {
        "when": days,
        "kind": pd.Categorical(list("aba")),
        "n": pd.array([1, None, 3]),
        "cut": pd.cut([1, 2, 3], 2),
    }
    frame = pd.DataFrame(columns, index=pd.MultiIndex.from_arrays([[1, 2, 3], list("xyz")]))
    values = [
        frame,
        frame["n"],
        days[0],
        days[1] - days[0],
        days.to_period("D"),
        pd.NaT,
        scipy.sparse.eye(3).tocsr(),
    ]
    values += [
        np.ma.array([1, 2], mask=[0, 1]),
        np.random.default_rng(0),
        np.random.RandomState(0),
        np.rec.array([(1, 2.0)]),
    ]
    with open("ordinary/data.pkl", "wb") as file:
        pickle.dump(values, file)
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8)
    optimizer = torch.optim.AdamW(layer.parameters())
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 3)
    torch.save(
        [layer, optimizer, schedule.state_dict(), torch.get_rng_state(), torch.nn.LSTM(2, 2)],
        "ordinary/torch.pt",
    )


def restricted_loads():
    values = {
        "plain": {"w": torch.ones(2), "size": torch.Size([1]), "set": {1}, "bytes": b"a", "complex": 1j},
        "empty_bytes": b"",
        "huge": 2**3000,
        "namespace": argparse.Namespace(day=datetime.date(2024, 1, 1)),
        "defaultdict": collections.defaultdict(None, a=1),
        "numpy": [
            np.zeros(1, code)
            for code in ["u1", "i8", "f2", "c8", "?", "U1", "S1", "O", "M8[D]", "m8[s]", "i1,i1"]
        ],
    }
    for name, value in values.items():
        for protocol in (2, 3):
            torch.save(value, f"{name}{protocol}.pt", pickle_protocol=protocol)
    return [f"{name}{protocol}.pt" for name in values for protocol in (2, 3)]


def model_statistics():
    if name := os.environ.get("PICKLEMEND_HF_MODEL"):
        model = transformers.AutoModel.from_pretrained(name)
    else:
        config = transformers.GPT2Config(
            vocab_size=999, n_embd=32, n_layer=2, n_head=2, n_positions=16, bos_token_id=0, eos_token_id=0
        )
        model = transformers.GPT2LMHeadModel(config).bfloat16()
    torch.save(model.state_dict(), "model.pt")
    torch.save(model, "ordinary/model.pt")
    model.save_pretrained("sharded", max_shard_size=model.num_parameters() // 2)
    figures = {}
    for key, tensor in model.state_dict().items():
        values = tensor.double()
        figures[key] = {name: getattr(values, name)().item() for name in ("min", "max", "sum", "mean", "std")}
        figures[key]["zeros"] = int((values == 0).sum())
    return figures


def save_shard(rank):
    dist.init_process_group("gloo", store=dist.FileStore("rendezvous", 2), rank=rank, world_size=2)
    whole = torch.arange(35.0).reshape(5, 7)
    state = {"w": distribute_tensor(whole, init_device_mesh("cpu", (2,)), [Shard(1)]), "step": 3}
    dcp.save(state, checkpoint_id="two_ranks")
    as_safetensors = dcp.filesystem.SerializationFormat.SAFETENSORS
    dcp.save(
        state,
        storage_writer=dcp.FileSystemWriter("two_ranks_safetensors", serialization_format=as_safetensors),
    )
    dist.destroy_process_group()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.chdir(sys.argv[1])
    ordinary_files()
    torch.multiprocessing.start_processes(save_shard, nprocs=2)
    report = {
        "allowed": sorted(restricted._get_allowed_globals()),
        "restricted": restricted_loads(),
        "model": model_statistics(),
    }
    print(json.dumps(report))
