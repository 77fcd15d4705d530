//! Damage to the repositories that the home keeps: mirrors, and commits copied from clones.

mod damage;
mod server;

use std::fs;
use std::process::Command;

use sha2::{Digest, Sha256};

use self::damage::*;
use self::server::{Server, UNLIMITED};
use crate::support::*;

/// The text of the file that the project's one patch adds.
const ADDED: &str = "added = True\n";

/// A project with one patch, which edits a file and adds another.
fn project() -> Project {
    let project = Project::new(LATENCY);
    let patch = project.steps(10) + &project.append("added.py", ADDED.trim_end());
    project.set_patches(&[patch]);
    project
}

/// Names the task's commits by their hashes, so that a sound mirror needs no fetch.
fn pin(project: &Project) {
    for revision in ["main~1", "main"] {
        let hash = hash_of(project, revision);
        project.edit_task(&format!("'{revision}'"), &format!("'{hash}'"));
    }
}

fn dry_run(project: &Project, arguments: &[&str]) -> Ran {
    Ran::from(project.run_command().arg("--dry-run").args(arguments))
}

#[track_caller]
fn assert_passes(project: &Project) {
    project.run().exits(0);
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"]);
}

/// Types the `rm` command of an error's hint into a shell.
#[track_caller]
fn follow_hint(ran: &Ran) {
    let mut quoted = ran.stderr.split('`');
    let command = quoted.find(|text| text.starts_with("rm -rf ")).unwrap();
    Ran::from(Command::new("sh").args(["-c", command])).exits(0);
}

/// After each kind of damage, a dry run must say just what it says with a sound mirror.
fn assert_recovers_from_all_damage(project: &Project) {
    let sound = dry_run(project, &[]).exits(0).stdout;
    for damage in Damage::TO_BOOKKEEPING.into_iter().chain(Damage::TO_OBJECTS) {
        fs::remove_dir_all(project.path("home/repos")).unwrap();
        dry_run(project, &[]).exits(0);
        damage.inflict(project);
        assert_eq!(dry_run(project, &[]).exits(0).stdout, sound);
    }
    assert_passes(project);
}

#[test]
fn a_damaged_mirror_is_fetched_again_for_branches() {
    assert_recovers_from_all_damage(&project());
}

#[test]
fn a_damaged_mirror_is_fetched_again_for_hashes() {
    let project = project();
    pin(&project);
    assert_recovers_from_all_damage(&project);
}

#[test]
fn a_damaged_mirror_is_fetched_again_over_the_network() {
    let project = project();
    Server::of(&project);
    assert_passes(&project);

    // A dry run would not fetch. These runs do, and find their result stored.
    let sound = dry_run(&project, &[]).exits(0).stdout;
    for damage in Damage::TO_BOOKKEEPING.into_iter().chain(Damage::TO_OBJECTS) {
        damage.inflict(&project);
        project.run().exits(0);
        assert_eq!(dry_run(&project, &[]).exits(0).stdout, sound);

        fs::remove_dir_all(project.path("home/repos")).unwrap();
        project.run().exits(0);
    }
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"]);
}

#[test]
fn damage_that_spares_the_objects_needs_no_source() {
    let project = project();
    pin(&project);
    for damage in Damage::TO_BOOKKEEPING {
        let sound = dry_run(&project, &[]).exits(0).stdout;
        damage.inflict(&project);
        fs::rename(project.path("repo"), project.path("away")).unwrap();
        assert_eq!(dry_run(&project, &[]).exits(0).stdout, sound);
        fs::rename(project.path("away"), project.path("repo")).unwrap();
        fs::remove_dir_all(project.path("home/repos")).unwrap();
    }
}

#[test]
fn a_mirror_that_cannot_be_fetched_again_is_named_and_left_alone() {
    let project = project();
    pin(&project);
    for damage in Damage::TO_OBJECTS {
        dry_run(&project, &[]).exits(0);
        damage.inflict(&project);
        let mirror = only_repository(&project);
        let objects = files_in(&mirror.join("objects"));

        fs::rename(project.path("repo"), project.path("away")).unwrap();
        let refused = project.run();
        fs::rename(project.path("away"), project.path("repo")).unwrap();
        assert_eq!(only_repository(&project), mirror);
        assert_eq!(files_in(&mirror.join("objects")), objects);

        follow_hint(&refused);
        assert!(!mirror.exists());
        refused.assert_refused("fetching it again failed");
    }
    assert_passes(&project);
}

#[test]
fn a_dry_run_names_a_damaged_mirror_of_a_remote_repository() {
    let project = project();
    pin(&project);
    let server = Server::of(&project);
    assert_passes(&project);
    Damage::CorruptFile.inflict(&project);

    let problem = format!("the mirror of {} is damaged", server.url);
    dry_run(&project, &[]).assert_refused(&problem);
    // The hint offers this too.
    server.set_limit(0);
    Ran::from(project.run_command().args(["--repo", "repo"])).exits(0);
}

#[test]
fn a_commit_that_only_the_damaged_mirror_has_is_kept() {
    let project = project();
    let repo = project.path("repo");
    let lost = commit_all(&repo);
    git(&repo, &["branch", "doomed"]);
    git(&repo, &["checkout", "--quiet", "main"]);
    write(&repo.join("newest"), "only on main");
    commit_all(&repo);
    dry_run(&project, &[]).exits(0);
    git(&repo, &["branch", "--delete", "--force", "doomed"]);
    git(&repo, &["reflog", "expire", "--expire=now", "--all"]);
    git(&repo, &["prune"]);

    let mirror = only_repository(&project);
    corrupt_packed(&mirror, &hash_of(&project, "main:newest"));
    dry_run(&project, &[]).exits(0);
    let aside = mirror.with_extension("damaged-1");
    assert_eq!(repositories(&project), [mirror, aside.clone()]);

    pin(&project);
    project.edit_task(&hash_of(&project, "main~1"), &lost);
    dry_run(&project, &[]).assert_refused("has no commit");
    let clones = ["--repo", "repo", "--repo", aside.to_str().unwrap()];
    dry_run(&project, &clones).exits(0);
}

#[test]
fn a_running_task_keeps_its_arms_when_the_mirror_is_replaced() {
    let project = project();
    dry_run(&project, &[]).exits(0);
    let mirror = only_repository(&project);
    let added = added_file(&project);

    Damage::CorruptFile.inflict(&project);
    project.set_patches(&[String::new()]);
    dry_run(&project, &[]).exits(0);
    assert_eq!(repositories(&project).len(), 2);
    assert_eq!(
        git(&mirror, &["cat-file", "blob", &added]),
        ADDED.as_bytes()
    );
}

fn added_file(project: &Project) -> String {
    write(&project.path("added"), ADDED);
    git_line(&project.path(""), &["hash-object", "added"])
}

#[test]
fn a_commit_lost_from_the_history_is_fetched_again() {
    let project = project();
    let repo = project.path("repo");
    pin(&project);
    dry_run(&project, &[]).exits(0);
    let mirror = only_repository(&project);
    let first_pack = pack_file(&mirror, "pack");

    // Once every ref has moved on to a second pack, a fetch finds nothing to do.
    git(&repo, &["checkout", "--quiet", "main"]);
    commit_all(&repo);
    let draft = ["tasks", "new", "--repo", "repo", "--commit", "main~1"];
    project.evalk(&draft).exits(0);
    remove(&first_pack);
    assert_passes(&project);
}

#[test]
fn a_mistyped_revision_is_no_damage() {
    let project = project();
    dry_run(&project, &[]).exits(0);
    let absent = "1".repeat(40);
    let typos = [
        "mian",
        "main~9",
        "main^3",
        "main/x",
        "main^{x}",
        "main@{9}",
        "main@{u}",
        "main:x",
        "main^{tree}",
        "main^{tag}",
        "a..b",
        "a b",
        ":/x(",
        "heads",
        "config",
        &absent,
    ];
    for typo in typos {
        project
            .evalk(&["tasks", "new", "--repo", "repo", "--commit", typo])
            .assert_refused("has no commit");
        assert_eq!(repositories(&project).len(), 1, "{typo}");
    }
}

#[test]
fn a_damaged_arm_is_written_again() {
    let project = project();
    let sound = dry_run(&project, &[]).exits(0).stdout;
    let mirror = only_repository(&project);
    let mut loose = files_in(&mirror.join("objects"));
    loose.retain(|path| !path.starts_with(mirror.join("objects/pack")));
    assert!(loose.contains(&loose_object(&mirror, &added_file(&project))));

    let sound_objects = contents_of(&loose);
    for spoil in [empty, truncate, garble, remove] {
        for object in &loose {
            spoil(object);
        }
        assert_eq!(dry_run(&project, &[]).exits(0).stdout, sound);
        assert_eq!(contents_of(&loose), sound_objects);
    }
    assert_passes(&project);
}

#[test]
fn damage_that_only_an_arm_meets_names_the_mirror() {
    let project = project();
    // The patch adds a file that an unrelated branch has too.
    let repo = project.path("repo");
    write(&repo.join("added.py"), ADDED);
    commit_all(&repo);
    dry_run(&project, &[]).exits(0);
    corrupt_packed(&only_repository(&project), &added_file(&project));

    let refused = dry_run(&project, &[]);
    follow_hint(&refused);
    refused.assert_refused("is damaged");
    assert_passes(&project);
}

#[test]
fn a_first_fetch_that_was_killed_is_done_again() {
    let project = project();
    let hashes = (0..20_000u32).map(|n| hex::encode(Sha256::digest(n.to_be_bytes())));
    project.add_files(&[("large", &hashes.collect::<String>())]);
    let server = Server::of(&project);
    server.set_limit(300_000);

    let mut fetching = spawn(&mut project.run_command());
    wait_until("a part of the pack is stored", || {
        let files = files_in(&project.path("home/repos"));
        let mut sizes = files.iter().flat_map(fs::metadata).map(|file| file.len());
        sizes.any(|size| size > 100_000)
    });
    fetching.kill().unwrap();
    fetching.wait().unwrap();

    server.set_limit(UNLIMITED);
    assert_passes(&project);
    let packs = files_in(&only_repository(&project).join("objects/pack"));
    assert_eq!(packs.len(), 2, "one pack and its index: {packs:?}");
}

#[test]
fn damaged_copies_are_mended_from_the_clone() {
    let project = project();
    pin(&project);
    let server = Server::of(&project);
    server.set_limit(0);
    let sound = dry_run(&project, &["--repo", "repo"]).exits(0).stdout;
    let copies = only_repository(&project);

    for spoil in [garble, remove] {
        for name in ["HEAD", "config"] {
            spoil(&copies.join(name));
            assert_eq!(dry_run(&project, &[]).exits(0).stdout, sound);
        }
    }
    for object in ["main~1", "main~1:engine", "main~1:engine/core.py"] {
        for spoil in [empty, truncate, garble, remove] {
            spoil(&loose_object(&copies, &hash_of(&project, object)));
            let mended = dry_run(&project, &["--repo", "repo"]).exits(0);
            assert_eq!(mended.stdout, sound, "{object}");
            assert_eq!(dry_run(&project, &[]).exits(0).stdout, sound, "{object}");
        }
    }
    assert_passes(&project);
}

#[test]
fn without_the_clone_damaged_copies_are_named_or_the_mirror_stands_in() {
    let project = project();
    pin(&project);
    let server = Server::of(&project);
    dry_run(&project, &["--repo", "repo"]).exits(0);
    let copies = only_repository(&project);
    truncate(&loose_object(&copies, &parents_core(&project)));
    let files = files_in(&copies);

    server.set_limit(0);
    let refused = project.run().exits(2);
    assert!(refused.stderr.contains("error: the commits copied for"));
    server.set_limit(UNLIMITED);
    assert_passes(&project);
    assert_eq!(files_in(&copies), files);

    follow_hint(&refused);
    assert!(!copies.exists());
}

#[test]
fn a_damaged_repository_of_the_users_is_named_and_left_alone() {
    let project = project();
    pin(&project);
    let repo = project.path("repo/.git");
    garble(&loose_object(&repo, &parents_core(&project)));
    let files = files_in(&repo);

    let refused = dry_run(&project, &["--repo", "repo"]);
    assert!(refused.stderr.contains("`git -C repo fsck`"));
    refused.assert_refused("the clone repo is damaged");

    fs::remove_dir_all(project.path("home/repos")).unwrap();
    dry_run(&project, &[]).assert_refused("cannot read the repository");
    assert_eq!(repositories(&project).len(), 1);
    assert_eq!(files_in(&repo), files);
}

#[test]
fn a_rule_that_rewrites_the_address_to_ssh_is_passed_over_and_any_other_holds() {
    let project = project();
    let server = Server::of(&project);
    let run_with_rule = |from: &str, to: &str| {
        let rule = format!("[url \"{to}\"]\ninsteadOf = {from}\n");
        write(&project.path("user/.gitconfig"), rule);
        Ran::from(project.run_command().env("HOME", project.path("user"))).exits(0);
    };
    run_with_rule("git://127.0.0.1", "git@127.0.0.1:");

    project.edit_task(&server.url, "git://127.0.0.1:1/moved");
    run_with_rule("git://127.0.0.1:1/moved", &server.url);
}
