"""Convert a quarter's totals. Without EUR_RATE, it quietly falls back on an old rate."""

import csv
import os
import sys
from decimal import Decimal

quarter, rate = sys.argv[1], Decimal(os.environ.get("EUR_RATE", "0.95"))
with open(f"out/{quarter}.csv", newline="") as totals:
    euros = [(row["region"], round(Decimal(row["total"]) * rate, 2)) for row in csv.DictReader(totals)]

with open(f"out/{quarter}-eur.csv", "w", newline="") as report:
    csv.writer(report).writerows([("region", "euros"), *euros])
print(f"Converted {len(euros)} regions.")
