"""Total one quarter's orders by region."""

import csv
import sys
from collections import defaultdict
from decimal import Decimal
from pathlib import Path

quarter = sys.argv[1]
totals = defaultdict(Decimal)
with open("orders.csv", newline="") as orders:
    for order in csv.DictReader(orders):
        if order["quarter"] == quarter:
            totals[order["region"]] += Decimal(order["amount"])

Path("out").mkdir(exist_ok=True)
with open(f"out/{quarter}.csv", "w", newline="") as report:
    csv.writer(report).writerows([("region", "total"), *sorted(totals.items())])
print(f"{quarter} revenue: {sum(totals.values()):,}")
