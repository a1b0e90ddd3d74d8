"""`write FOLDER` saves files as from a GPU. `check FOLDER` loads their repaired copies in every way."""

import pickle
import sys
import zipfile
from pathlib import Path
from unittest import mock

import dill
import joblib
import numpy as np
import torch
from torch.utils.serialization import config

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(30, 40), torch.nn.BatchNorm1d(40))
array = np.arange(1000.0)


def checkpoint():
    return {
        "weights": torch.nn.DataParallel(model).state_dict(),
        "empty": torch.ones(0),
        "device": torch.device("cuda", 1),
        "note": "cuda",
    }


def write(folder):
    with mock.patch("torch.serialization.location_tag", return_value="cuda:1"):
        torch.save(checkpoint(), folder / "zip.pt")
        torch.save(checkpoint(), folder / "legacy.pt", _use_new_zipfile_serialization=False)
        with mock.patch.object(config.save, "storage_alignment", 4096):
            torch.save(checkpoint(), folder / "aligned.pt")
        for protocol in (0, 2, 5):
            (folder / f"{protocol}.pkl").write_bytes(pickle.dumps(checkpoint(), protocol))
        (folder / "value.dill").write_bytes(dill.dumps(checkpoint()))
        for method in ("raw", "zlib", "bz2", "xz", "lzma"):
            value = {**checkpoint(), "objects": np.array(["cuda", None]), "array": array}
            joblib.dump(value, folder / f"{method}.joblib", compress=0 if method == "raw" else method)
    with zipfile.ZipFile(folder / "zip.pt") as old:
        with zipfile.ZipFile(folder / "rezipped.pt", "w", zipfile.ZIP_DEFLATED) as new:
            for name in sorted(old.namelist(), reverse=True):
                new.writestr(name, old.read(name))


def loads(path):
    if path.suffix == ".joblib":
        yield joblib.load(path)
        if path.stem == "raw":
            mapped = joblib.load(path, mmap_mode="r")
            assert mapped["array"].offset % 16 == 0
            yield mapped
    elif path.suffix != ".pt":
        yield (dill if path.suffix == ".dill" else pickle).loads(path.read_bytes())
    else:
        yield torch.load(path)
        for calculated in (False, True) if zipfile.is_zipfile(path) else ():
            with mock.patch.object(config.load, "calculate_storage_offsets", calculated):
                yield torch.load(path, mmap=True)


def check(folder):
    for path in sorted(folder.iterdir()):
        for value in loads(path):
            torch.testing.assert_close(value["weights"], model.state_dict(), rtol=0, atol=0)
            assert value["weights"]._metadata == model.state_dict()._metadata
            assert (value["device"], value["note"]) == (torch.device("cpu"), "cuda")
            assert np.array_equal(value.get("array", array), array)
        print(path.name)


{"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
