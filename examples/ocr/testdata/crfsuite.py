"""Trains CRFsuite on the words that standard input holds as JSON, with the
example's features, and prints the objective and the time of the training call."""
import json
import os
import sys
import tempfile
import time

import pycrfsuite

trainer = pycrfsuite.Trainer(verbose=False)
trainer.set_params({"c2": 1, "feature.possible_states": True, "feature.possible_transitions": True})
for word in json.load(sys.stdin):
    items = [[str(pixel) for pixel in ink or []] + ["bias"] for ink in word["Ink"]]
    trainer.append(items, [str(letter) for letter in word["Letters"]])
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    trainer.train(os.path.join(folder, "model"))
    seconds = time.perf_counter() - start
json.dump({"Seconds": seconds, "Objective": trainer.logparser.last_iteration["loss"]}, sys.stdout)
