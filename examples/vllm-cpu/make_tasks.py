"""Turns the source archive of vLLM 0.10.0 into a repository, four tasks, their patches and a study.

The parent is the release plus a PLANTED slowdown, and the "human" commit removes it. The patches are scripted too.
Nothing here is an optimisation of vLLM: the point is to know the right verdicts beforehand.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ARCHIVE = "vllm-0.10.0.tar.gz"
ARCHIVE_SHA256 = "a44e9013db26082a82c3931ed8772ac884d6d60566d36ecdb0e8dc01c65b241a"


class Edit(NamedTuple):
    path: str
    old: str
    new: str


SAMPLER = "vllm/v1/sample/sampler.py"
ANCHOR = "        # Use float32 for the logits.\n"
LOOP = "        for _ in range(120):\n            logits[0].sort()\n"
PLANT = Edit(
    SAMPLER, ANCHOR, "        # PLANTED by evalk's example, not part of vLLM: needless sorting.\n" + LOOP + ANCHOR
)

FIX = Edit(SAMPLER, LOOP, "")
NO_OP = Edit(SAMPLER, "range(120)", "range(0, 120)")
SYNTAX_ERROR = Edit(SAMPLER, "range(120):", "range(1)")
COUNTED = "                    previous_text_lens[i] += len(output.text)\n"
SERVER_RAISES = Edit(
    "vllm/entrypoints/openai/serving_completion.py",
    COUNTED,
    "                    if previous_num_tokens[i] > 1:\n"
    '                        raise RuntimeError("planted in mid-stream")\n' + COUNTED,
)
ENGINE_RAISES = Edit(SAMPLER, LOOP, '        raise RuntimeError("planted in the sampler")\n')
# Fails only if the extension was really rebuilt and loaded.
KERNEL_RAISES = Edit(
    "csrc/cpu/utils.cpp", "TORCH_CHECK(omp_cpu_mask->size > 0);", 'TORCH_CHECK(false, "planted in native code");'
)
WRONG_TOKENS = Edit(SAMPLER, LOOP, "        logits = logits.roll(1, dims=-1)\n")
NEVER_CALLED = Edit(
    "vllm/reasoning/qwen3_reasoning_parser.py",
    "        return self.think_end_token_id in input_ids\n",
    "        return self.think_end_token_id in reversed(input_ids)\n",
)

PATCHES = {
    "serving": [FIX, NEVER_CALLED, SYNTAX_ERROR, SERVER_RAISES, WRONG_TOKENS],
    "latency": [FIX, NO_OP, SYNTAX_ERROR, ENGINE_RAISES],
    "throughput": [FIX, NO_OP, SYNTAX_ERROR, ENGINE_RAISES],
    "prefix_caching": [FIX, NO_OP, SYNTAX_ERROR, KERNEL_RAISES],
}


def git(repo: Path, *arguments: str) -> str:
    # A fixed author and time give the same commits on every machine.
    identity = {"NAME": "evalk", "EMAIL": "evalk@localhost", "DATE": "2025-07-25T00:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    env.update(PATH=os.environ["PATH"], GIT_CONFIG_NOSYSTEM="1")
    return subprocess.check_output(["git", *arguments], cwd=repo, env=env, text=True)


def apply(repo: Path, edit: Edit) -> None:
    source = (repo / edit.path).read_text()
    if source.count(edit.old) != 1:
        sys.exit(f"{edit.path} does not hold {edit.old!r} exactly once")
    (repo / edit.path).write_text(source.replace(edit.old, edit.new))


def diff(repo: Path, edit: Edit) -> str:
    apply(repo, edit)
    patch = git(repo, "diff")
    git(repo, "checkout", "--quiet", ".")
    return patch


def unpack(archive: Path, repo: Path) -> None:
    if hashlib.sha256(archive.read_bytes()).hexdigest() != ARCHIVE_SHA256:
        sys.exit(f"{archive} is not the released archive; delete it and try again")
    shutil.rmtree(repo, ignore_errors=True)
    repo.mkdir()
    subprocess.check_call(["tar", "-xf", archive, "-C", repo, "--strip-components=1", "--no-same-owner"])
    # Stale metadata in the tree would hide that the installed build is for the CPU.
    shutil.rmtree(repo / "vllm.egg-info")
    git(repo, "init", "--quiet", "--initial-branch=main")
    git(repo, "add", "--all", "--force")
    git(repo, "commit", "--quiet", "--message", "vLLM 0.10.0, from its source archive")


def main(folder: Path) -> None:
    repo = folder / "vllm-0.10.0-planted"
    unpack(folder / ARCHIVE, repo)
    apply(repo, PLANT)
    git(repo, "commit", "--quiet", "--all", "--message", "PLANTED: sort the logits for nothing at every step")

    with open(folder / "patches.jsonl", "w") as patches:
        for kind, edits in PATCHES.items():
            for index, edit in enumerate(edits):
                names = {"item_id": f"vllm-cpu-{kind}", "agent_name": "example", "model_name": "scripted"}
                print(json.dumps({**names, "sample_index": index, "model_patch": diff(repo, edit)}), file=patches)

    apply(repo, Edit(PLANT.path, PLANT.new, PLANT.old))
    git(repo, "commit", "--quiet", "--all", "--message", "Remove the planted slowdown")

    templates = Path(__file__).parent / "tasks"
    for kind in PATCHES:
        parts = [f'id = "vllm-cpu-{kind}"\n', *((templates / f"{name}.toml").read_text() for name in ("shared", kind))]
        (folder / f"{kind}.toml").write_text("\n".join(parts))
        print(f"evalk run --task {folder / kind}.toml --patches {folder / 'patches.jsonl'}")

    # The study runs the last commit, which is the release as it was published.
    shared = (templates / "shared.toml").read_text().partition("\n")[2]
    shared = shared.replace('parent_commit = "main~1"\nhuman_commit', "commit")
    study = (templates / "prefix-cache-study.toml").read_text()
    (folder / "prefix-cache-study.toml").write_text(f'id = "prefix-cache"\n{shared}\n{study}')
    print(f"evalk study run {folder / 'prefix-cache-study.toml'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
