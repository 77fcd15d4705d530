"""Makes stand-ins for the models and the data that a rehearsal could not fetch, in folders beside this script.

Usage: assets.py model ID | assets.py sharegpt FILE

A stand-in model has a configuration and a tokenizer, and no weights.
"""

from __future__ import annotations

import json
import random
import sys
from pathlib import Path

HERE = Path(__file__).parent
REVISION = "0" * 40
# Some clients draw token ids from below 32,000 without asking the tokenizer.
VOCABULARY = 32_000
SPECIAL_TOKENS = ["<unk>", "<s>", "</s>", "<|image_pad|>", "<|video_pad|>"]
CONVERSATIONS = 5000

# A configuration of its own, for the models whose real one is code that comes with them.
OWN_CONFIGURATION = """from transformers import PretrainedConfig


class Config(PretrainedConfig):
    model_type = "MODEL_TYPE"
"""


def configuration(model: str) -> dict[str, object]:
    """The settings that all share, and those of the first family whose name is in the model's."""
    table = json.loads((HERE / "models.json").read_text())
    settings: dict[str, object] = table["all"]
    for family, own in table["families"].items():
        if family in model.lower():
            return {**settings, **own}
    return settings


def tokenizer() -> dict[str, object]:
    """Each word is one token, so a text has as many tokens as it was made from."""
    words = [*SPECIAL_TOKENS, "the"]
    words += [f"w{number}" for number in range(len(words), VOCABULARY)]
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {word: id for id, word in enumerate(words)}, "unk_token": "<unk>"},
    }


def write_model(model: str) -> None:
    folder = HERE / "hub" / f"models--{model.replace('/', '--')}"
    snapshot = folder / "snapshots" / REVISION
    snapshot.mkdir(parents=True)
    (folder / "refs").mkdir()
    (folder / "refs/main").write_text(REVISION)

    settings = configuration(model)
    files = json.loads((HERE / "models.json").read_text())["files"]
    files["config.json"] = settings
    files["tokenizer.json"] = tokenizer()
    for name, contents in files.items():
        (snapshot / name).write_text(json.dumps(contents))
    if "auto_map" in settings:
        (snapshot / "configuration.py").write_text(OWN_CONFIGURATION.replace("MODEL_TYPE", str(settings["model_type"])))


def write_sharegpt(name: str) -> None:
    chance = random.Random(0)

    def turn(speaker: str) -> dict[str, str]:
        return {"from": speaker, "value": " ".join(["the"] * chance.randint(8, 200))}

    conversations = [{"conversations": [turn("human"), turn("gpt")]} for _ in range(CONVERSATIONS)]
    (HERE / "data").mkdir(exist_ok=True)
    (HERE / "data" / name).write_text(json.dumps(conversations))


if __name__ == "__main__":
    write = {"model": write_model, "sharegpt": write_sharegpt}[sys.argv[1]]
    write(sys.argv[2])
