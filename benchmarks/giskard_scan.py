"""Giskard's scan, in its own environment. It asks audit_recovery.py for predictions, a JSON line each way."""

import json
import logging
import os
import sys

os.environ |= {"GSK_DISABLE_ANALYTICS": "1", "GSK_DISABLE_SENTRY": "1"}
line, sys.stdout = os.fdopen(os.dup(1), "w", buffering=1), sys.stderr

import giskard  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

logging.disable(logging.INFO)


def predict(rows: pd.DataFrame) -> np.ndarray:
    print(json.dumps({"texts": rows["text"].tolist()}), file=line)
    return np.array(json.loads(input())).reshape(-1, 2)


data = giskard.Dataset(pd.DataFrame(json.loads(input())), target="label", column_types={"text": "text"})
model = giskard.Model(predict, "classification", classification_labels=[0, 1], feature_names=["text"])
issues = giskard.scan(model, data, verbose=False, raise_exceptions=True).issues
print(json.dumps({"issues": [str(issue.slicing_fn or issue.transformation_fn) for issue in issues]}), file=line)
