"""Draw lots for an audit. Nothing seeds them, so no rerun draws the same."""

import csv
import random

with open("orders.csv", newline="") as orders:
    lots = sorted((random.randrange(10**6), order["order"]) for order in csv.DictReader(orders))

with open("sample.csv", "w", newline="") as sample:
    csv.writer(sample).writerows([("lot", "order"), *lots[:3]])
print(f"Sampled 3 of {len(lots)} orders.")
