"""Makes a data set of pictures in ../pictures, and then runs one of vLLM's serving benchmarks.

Usage: with_pictures.py BENCHMARK [OPTION...]

The benchmarks load their own pictures from the Hub, which a launch cannot reach. A vision encoder's work depends on a
picture's size and not on what it shows, so these are blurs in the sizes of common photographs, drawn from $EVALK_SEED.
"""

from __future__ import annotations

import importlib
import io
import os
import random
import runpy
import sys

import datasets
from PIL import Image

FOLDER = "../pictures"
COUNT = 128
SIZES = [(512, 512), (640, 480), (768, 1024), (1024, 768), (1280, 720)]
QUESTION = "Describe this picture."
ANSWER = "It is a blur of several colours."
# A picture is this many random pixels wide and high, before it is enlarged.
PIXELS = 16


def picture(number: int) -> bytes:
    pixels = random.Random(f"{os.environ['EVALK_SEED']} {number}").randbytes(3 * PIXELS * PIXELS)
    small = Image.frombytes("RGB", (PIXELS, PIXELS), pixels)
    jpeg = io.BytesIO()
    small.resize(SIZES[number % len(SIZES)]).save(jpeg, "JPEG")
    return jpeg.getvalue()


def write_data_set() -> None:
    columns = {
        "conversations": [[{"value": QUESTION}, {"value": ANSWER}]] * COUNT,
        "image": [{"bytes": picture(number), "path": None} for number in range(COUNT)],
    }
    table = datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image())
    os.makedirs(FOLDER, exist_ok=True)
    table.to_parquet(f"{FOLDER}/train.parquet")


def allow_data_set() -> None:
    """Later releases of the benchmark take only the data sets that they list."""
    loaders = importlib.import_module("benchmark_dataset")
    if hasattr(loaders, "ConversationDataset"):
        loaders.ConversationDataset.SUPPORTED_DATASET_PATHS.add(FOLDER)


def main() -> None:
    sys.argv = sys.argv[1:]
    benchmark = sys.argv[0]
    sys.path.insert(0, os.path.dirname(benchmark))
    write_data_set()
    allow_data_set()
    runpy.run_path(benchmark, run_name="__main__")


if __name__ == "__main__":
    main()
