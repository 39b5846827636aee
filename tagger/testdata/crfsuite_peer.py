"""Trains or tags with python-crfsuite, and prints its figures as JSON.

usage: crfsuite_peer.py train ATTRIBUTES MODEL lbfgs|ap [ITERATIONS]
       crfsuite_peer.py tag ATTRIBUTES MODEL
       crfsuite_peer.py measure COMMAND...

ATTRIBUTES has a token a line: its label and attribute names, apart by tabs and
with no escapes. Only the library's own calls are timed.
"""

import json
import resource
import subprocess
import sys
import time

import pycrfsuite


def sequences(path):
    rows = []
    with open(path, encoding="utf-8", newline="\n") as lines:
        for line in lines:
            if line != "\n":
                rows.append(line[:-1].split("\t"))
            elif rows:
                yield [row[1:] for row in rows], [row[0] for row in rows]
                rows = []


def train(data, model, algorithm, iterations=None):
    trainer = pycrfsuite.Trainer(algorithm, verbose=False)
    for attributes, labels in sequences(data):
        trainer.append(attributes, labels)
    if algorithm == "lbfgs":
        trainer.set("c2", 1.0)
    if iterations:
        trainer.set("max_iterations", int(iterations))
    start = time.perf_counter()
    trainer.train(model)
    seconds = time.perf_counter() - start
    log = trainer.logparser
    return {
        "seconds": seconds,
        "features": log.featgen_num_features,
        "iterations": log.last_iteration["num"],
        "objective": log.last_iteration["loss"],
    }


def tag(data, model):
    tagger = pycrfsuite.Tagger()
    tagger.open(model)
    ready = [pycrfsuite.ItemSequence(attributes) for attributes, _ in sequences(data)]
    seconds = float("inf")
    for _ in range(3):
        start = time.perf_counter()
        labels = [tagger.tag(sequence) for sequence in ready]
        seconds = min(seconds, time.perf_counter() - start)
    return {"seconds": seconds, "labels": labels}


def measure(*command):
    """Adds the time and peak memory of a command to the JSON that it prints."""
    start = time.perf_counter()
    figures = json.loads(subprocess.check_output(command))
    figures.setdefault("seconds", time.perf_counter() - start)
    figures["peak"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return figures


if __name__ == "__main__":
    print(json.dumps({"train": train, "tag": tag, "measure": measure}[sys.argv[1]](*sys.argv[2:])))
