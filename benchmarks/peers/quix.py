"""What a Python team would otherwise write: Quix Streams, exactly-once, with decayed counters and River.

Arguments: brokers, input topic, name, state folder, and where merchant counters live. With `shared` they are
repartitioned by merchant, as exactly-once and a second process need. With `local` they are a dict in this process.
It is spared all label handling, and learns from one row in fifty.
"""

import math
import sys
from datetime import datetime
from itertools import count

from quixstreams import Application
from river import linear_model, preprocessing

SCALES = (3600.0, 86400.0, 30 * 86400.0)
brokers, source, name, folder, merchants = sys.argv[1:]
scaler, model, numbers = preprocessing.StandardScaler(), linear_model.LogisticRegression(), count()
local_counters = {}


def advance(counters, row, entity):
    """The time, then a decayed count and amount for each scale. Adds them to the row's features."""
    now, features = row["timestamp"], row["features"]
    counters = counters or [now] + [0.0] * 2 * len(SCALES)
    gap, counters[0] = max(now - counters[0], 0.0), max(now, counters[0])
    for at, scale in enumerate(SCALES):
        fade = math.exp(-gap / scale)
        features[f"{entity}_count_{at}"] = counters[1 + 2 * at] = counters[1 + 2 * at] * fade + 1
        features[f"{entity}_amount_{at}"] = counters[2 + 2 * at] = counters[2 + 2 * at] * fade + row["amount"]
    return counters


def count_card(row, state):
    row["timestamp"], row["features"] = datetime.fromisoformat(row["timestamp"]).timestamp(), {"amount": row["amount"]}
    state.set("card", advance(state.get("card"), row, "card"))


def count_merchant(row, state):
    state.set("merchant", advance(state.get("merchant"), row, "merchant"))


def count_merchant_locally(row):
    local_counters[row["merchant_id"]] = advance(local_counters.get(row["merchant_id"]), row, "merchant")


def decide(row):
    scaled = scaler.transform_one(row["features"])
    score = model.predict_proba_one(scaled)[True]
    if next(numbers) % 50 == 0:
        scaler.learn_one(row["features"])
        model.learn_one(scaled, False)
    return {"transaction_id": row["transaction_id"], "score": score, "decision": "review" if score > 0.5 else "approve"}


application = Application(
    broker_address=brokers,
    consumer_group=name,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    state_dir=folder,
    loglevel="WARNING",
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    producer_extra_config={"linger.ms": 100},
)
stream = application.dataframe(application.topic(source, key_deserializer="bytes")).update(count_card, stateful=True)
if merchants == "shared":
    stream = stream.group_by("merchant_id").update(count_merchant, stateful=True)
else:
    stream = stream.update(count_merchant_locally)
stream.apply(decide).to_topic(application.topic(name, key_serializer="str"), key=lambda row: row["transaction_id"])
application.run()
