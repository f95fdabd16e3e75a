"""Builds a heap and leaves it. With a file's name, it saves there what tracemalloc says of each line."""
import csv
import decimal
import json
import os
import sys
import tracemalloc

table = [f"{number},name {number},{number / 7}" for number in range(40_000)]
document = json.dumps([{"id": number, "row": row} for number, row in enumerate(table)])
if len(sys.argv) > 1:
    tracemalloc.start()
rows = list(csv.reader(table))
objects = json.loads(document)
prices = [decimal.Decimal(row[2]) for row in rows]
blocks = [bytes(number) for number in range(3000)]
grown = ["".join([row[1]] * 5) + "!" for row in rows]
if len(sys.argv) > 1:
    lines = tracemalloc.take_snapshot().statistics("lineno")
    with open(sys.argv[1], "w") as file:
        json.dump({str(line.traceback[0]): line.size for line in lines}, file)
os._exit(0)
