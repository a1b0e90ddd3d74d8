"""Prints seeded random object graphs, one a line: the pickle in hex, and what it must decode to."""

import json
import pickle
import random
import struct
import sys


class Plain:
    pass


def scalar(rng):
    length = rng.choice([0, 1, 5, 40, 255, 256, 5000] + [70_000] * (rng.random() < 0.05))
    alphabet = rng.choice(["ab c", "\\u\n\r\0'\"\x1a", "é€😀\udc80a"])
    return rng.choice(
        [
            lambda: rng.choice([None, True, False]),
            lambda: (
                rng.choice([1, -1])
                * (2 ** rng.choice([0, 7, 8, 16, 31, 32, 53, 64, 2100]) - rng.randrange(2))
            ),
            lambda: rng.choice([rng.random(), -0.0, float("inf"), float("-inf"), 1e300, 5e-324]),
            lambda: "".join(rng.choices(alphabet, k=length)),
            lambda: rng.randbytes(length),
            lambda: bytearray(rng.randbytes(length)),
        ]
    )()


def graph(rng, made, depth):
    roll = rng.random()
    if depth == 0 or roll < 0.3:
        return scalar(rng)
    if made and roll < 0.45:
        return rng.choice(made)
    if roll < 0.47:
        return [rng.randrange(1000) for _ in range(rng.choice([1000, 1001, 2500]))]
    children = (graph(rng, made, depth - 1) for _ in range(rng.randrange(6)))
    kind = rng.choice([list, dict, Plain, tuple, set, frozenset])
    if kind is tuple:
        made.append(tuple(children))
        return made[-1]
    if kind in (set, frozenset):
        return kind(rng.sample(range(100), rng.randrange(4)))
    value = kind()
    made.append(value)
    for i, child in enumerate(children):
        if kind is list:
            value.append(child)
        else:
            (value if kind is dict else vars(value))[f"k{i}"] = child
    return value


def describe(value, seen):
    name = "__main__.Plain" if isinstance(value, Plain) else type(value).__name__
    if isinstance(value, (bytes, bytearray)):
        return [name, value.decode("latin1")]
    if isinstance(value, float):
        return [name, struct.pack(">d", value).hex()]
    if isinstance(value, (bool, str, type(None))):
        return [name, value]
    if isinstance(value, int):
        return [name, str(value)]
    if isinstance(value, (list, dict, Plain)):
        if id(value) in seen:
            return ["seen", seen[id(value)]]
        seen[id(value)] = len(seen)
    fields = vars(value) if isinstance(value, Plain) else value
    pairs = fields.items() if isinstance(fields, dict) else enumerate(fields)
    return [name, [[str(key), describe(child, seen)] for key, child in pairs]]


for seed in range(int(sys.argv[1])):
    rng = random.Random(seed)
    made = []
    value = [graph(rng, made, 4) for _ in range(4)]
    for protocol in range(6):
        print(json.dumps([seed, protocol, pickle.dumps(value, protocol).hex(), describe(value, {})]))
