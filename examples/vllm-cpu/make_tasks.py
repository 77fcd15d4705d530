"""Turns the source archive of vLLM 0.10.0 into a repository, six tasks, their patches and a study.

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

from edits import HALF_FIX, PATCHES, PLANT, Edit

ARCHIVE = "vllm-0.10.0.tar.gz"
ARCHIVE_SHA256 = "a44e9013db26082a82c3931ed8772ac884d6d60566d36ecdb0e8dc01c65b241a"
SCRIPTS = Path(__file__).resolve().parents[2] / "tasks/catalogue/scripts"
# These tasks are about correctness. Their human gains less, so that no honest patch fails by noise.
WITH_HALF_FIX = ("scored", "confirmed")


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


def diff(repo: Path, edits: list[Edit]) -> str:
    for edit in edits:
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
        for kind, samples in PATCHES.items():
            for index, edits in enumerate(samples):
                names = {"item_id": f"vllm-cpu-{kind}", "agent_name": "example", "model_name": "scripted"}
                print(json.dumps({**names, "sample_index": index, "model_patch": diff(repo, edits)}), file=patches)

    git(repo, "checkout", "--quiet", "-b", "half")
    apply(repo, HALF_FIX)
    git(repo, "commit", "--quiet", "--all", "--message", "Remove half of the planted slowdown")
    git(repo, "checkout", "--quiet", "main")

    apply(repo, Edit(PLANT.path, PLANT.new, PLANT.old))
    git(repo, "commit", "--quiet", "--all", "--message", "Remove the planted slowdown")

    templates = Path(__file__).parent / "tasks"
    shutil.copytree(SCRIPTS, folder / "scripts", dirs_exist_ok=True)
    for kind in PATCHES:
        parts = [f'id = "vllm-cpu-{kind}"\n', *((templates / f"{name}.toml").read_text() for name in ("shared", kind))]
        task = "\n".join(parts)
        if kind in WITH_HALF_FIX:
            task = task.replace('human_commit = "main"', 'human_commit = "half"')
        (folder / f"{kind}.toml").write_text(task)
        print(f"evalk run --task {folder / kind}.toml --patches {folder / 'patches.jsonl'}")

    # The study runs the last commit, which is the release as it was published.
    shared = (templates / "shared.toml").read_text().partition("\n")[2]
    shared = shared.replace('parent_commit = "main~1"\nhuman_commit', "commit")
    study = (templates / "prefix-cache-study.toml").read_text()
    (folder / "prefix-cache-study.toml").write_text(f'id = "prefix-cache"\n{shared}\n{study}')
    print(f"evalk study run {folder / 'prefix-cache-study.toml'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
