"""Hold each region's euros for Q3 against the least that its budget counts on."""

import csv
import json
from pathlib import Path

FLOOR = 5000
with open("out/Q3-eur.csv", newline="") as report:
    holds = {row["region"]: float(row["euros"]) >= FLOOR for row in csv.DictReader(report)}

Path("out/budget.json").write_text(json.dumps({"floor": FLOOR, "holds": holds}))
for region, is_held in holds.items():
    print("\x1b[32mholds\x1b[0m" if is_held else "\x1b[1;31mshort\x1b[0m", region)
