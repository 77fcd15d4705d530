//! What only the Docker executor does. Most other tests run under it too.

use std::fs::{Permissions, remove_file, set_permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::support::*;

#[test]
fn a_container_has_no_network_no_privileges_and_no_way_to_the_runner() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    write(&project.path("home/data/set.txt"), "data");
    let look = "import os\n\
        status = dict(line.split(':\\t') for line in open('/proc/self/status').read().splitlines() if ':\\t' in line)\n\
        links = [line.split(':')[0].strip() for line in open('/proc/net/dev') if ':' in line]\n\
        print('saw', 'eth0' in links, int(status['CapEff'], 16), status['NoNewPrivs'], open(os.environ['EVALK_DATA'] + '/set.txt').read())\n\
        for path in ['/proc/1/fd/1', '/evalk/runner', os.environ['EVALK_DATA'] + '/set.txt']:\n    \
            try:\n        open(path, 'a')\n        print('opened', path)\n    except OSError:\n        pass";
    project.evaluate(&[project.append(CORE, look)]);
    let log = project.evalk(&["logs", "--sample", "0"]).exits(0).stdout;
    assert!(
        log.contains("saw False 0 1 data") && !log.contains("opened"),
        "{log}"
    );
}

#[test]
fn images_are_reused_and_containers_removed() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    project.make_unique();
    let first = project.evaluate(&[project.steps(10)]);
    let image = first[0]["image"].as_str().unwrap();
    assert!(docker(&["image", "inspect", "--format={{.RepoTags}}", image]).starts_with("[evalk/"));
    assert_eq!(
        docker(&[
            "ps",
            "--all",
            "--quiet",
            &format!("--filter=ancestor={image}")
        ]),
        ""
    );

    let again = Ran::from(project.run_command().arg("--remeasure")).exits(0);
    assert!(
        again.stderr.contains("timed launch") && !again.stderr.contains(": image"),
        "{}",
        again.stderr
    );
    assert_eq!(project.rows()[0]["image"], image);
}

#[test]
fn an_arms_image_has_its_modes_links_and_removals() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    project.make_unique();
    project.add_files(&[("spare/old.txt", "old"), ("tool", "")]);
    let look = "import os\n\
        paths = ['.', 'new', 'new/é', 'new/é/' + 'n' * 120, 'link', 'tool']\n\
        print('saw', [oct(os.lstat(path).st_mode) for path in paths], open('link').read(), os.path.exists('spare'))\n\
        print('given', os.environ['PATH'], os.getuid(), os.path.getmtime('tool') > 1e9 > os.path.getmtime('bench/load.py'))";
    let add = |repo: &Path| {
        let long = format!("new/é/{}", "n".repeat(120));
        write(&repo.join(&long), "text");
        symlink(long, repo.join("link")).unwrap();
        set_permissions(repo.join("tool"), Permissions::from_mode(0o755)).unwrap();
    };
    let adding = project.diff(add) + &project.append(CORE, look);
    let removing = project.diff(|repo| remove_file(repo.join("spare/old.txt")).unwrap());
    project.evaluate(&[adding.clone(), adding + &removing]);
    let arms_builds =
        "launches JOIN runs ON runs.id = run_id WHERE phase = 'build' AND tree <> parent_tree";
    assert_eq!(project.count(arms_builds), 3);

    let modes = "['0o40755', '0o40755', '0o40755', '0o100644', '0o120777', '0o100755']";
    let given = [("0", "True"), ("1", "False")].map(|(sample, has_spare)| {
        let log = project.evalk(&["logs", "--sample", sample]).exits(0).stdout;
        assert!(
            log.contains(&format!("saw {modes} text {has_spare}")),
            "{log}"
        );
        log.lines()
            .find(|line| line.starts_with("given"))
            .unwrap()
            .to_owned()
    });
    assert!(
        given[0] == given[1] && given[0].ends_with(" 0 True"),
        "{given:?}"
    );
}

#[test]
fn setup_and_build_end_up_in_the_images() {
    let Some(image) = docker_image() else { return };
    let steps = "setup = ['''echo \"from engine import core, built\" \\\n > engine/__init__.py''']\n\
                 [build]\ncommand = 'echo \"from engine import core; core.STEPS //= $(cat lanes.txt)\" > engine/built.py'\n\
                 inputs = ['*.txt']\n";
    let project = Project::with_image(Some(image), &format!("{steps}{LATENCY}"));
    project.add_files(&[("lanes.txt", "1")]);
    let rows = project.evaluate(&[project.diff(|repo| write(&repo.join("lanes.txt"), "4"))]);
    assert!((rows[0]["speedup"].as_f64().unwrap() - 4.0).abs() < 1e-9);
}

#[test]
fn a_base_image_that_does_not_build_is_the_hosts_fault() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(
        Some(image),
        &format!("setup = ['python3 -c \"import absent\"']\n{LATENCY}"),
    );
    let ran = project
        .set_patches(&[project.steps(10), String::new()])
        .run()
        .exits(1);
    assert_eq!(
        outcomes(&project.rows()),
        ["infra_error image_unavailable", "empty_patch no_change"]
    );
    assert!(
        ran.stderr.contains("No module named 'absent'"),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_failed_build_keeps_its_whole_output_and_its_error_quotes_the_lines_that_matter() {
    let Some(image) = docker_image() else { return };
    let build = "for n in range(500): print('line', n, flush=True)\n\
        print('E' + ': no such package', flush=True)\n\
        for n in range(9): print('tidying', n, flush=True)\n\
        exit(3)";
    let setup = format!("setup = [\"\"\"python3 -c \"{build}\" \"\"\"]\n{LATENCY}");
    let project = Project::with_image(Some(image), &setup);
    let ran = project.set_patches(&[project.steps(10)]).run().exits(1);
    let error = "the base image did not build: E: no such package (";
    assert!(ran.stderr.contains(error), "{}", ran.stderr);

    let every_line: String = (0..500).map(|n| format!("line {n}\n")).collect();
    for options in [["--failed", "--all"], ["--arm", "parent"]] {
        let log = project.evalk(&["logs", options[0], options[1]]).exits(0);
        assert!(log.stdout.contains(&every_line), "{}", log.stdout);
        assert!(log.stdout.contains("non-zero code: 3"), "{}", log.stdout);
    }
}

#[test]
fn a_base_images_output_is_stored_by_the_run_that_builds_it() {
    let Some(image) = docker_image() else { return };
    let setup = format!("setup = ['echo built-$((6 * 7))']\n{LATENCY}");
    let project = Project::with_image(Some(image), &setup);
    project.make_unique();
    project.evaluate(&[project.steps(10)]);
    let log = project
        .evalk(&["logs", "--arm", "parent", "--all"])
        .exits(0);
    assert!(log.stdout.contains("built-42"), "{}", log.stdout);

    Ran::from(project.run_command().arg("--remeasure")).exits(0);
    let parents_builds =
        "launches JOIN runs ON runs.id = run_id WHERE phase = 'build' AND tree = parent_tree";
    assert_eq!(project.count(parents_builds), 1);
}

#[test]
fn the_engine_gets_the_request_for_gpus() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    project
        .edit_task("gpus = 0", "gpus = 1")
        .set_patches(&[project.steps(10)]);
    // No host has this device, so the engine must refuse: for want of the device, or of a driver
    // for any.
    Ran::from(project.run_command().args(["--gpus", "GPU-absent"])).exits(1);
    let rows = project.rows();
    assert_eq!(outcomes(&rows), ["infra_error executor_failed"]);
    assert!(
        rows[0]["error"]
            .as_str()
            .unwrap()
            .to_lowercase()
            .contains("gpu"),
        "{}",
        rows[0]["error"]
    );
}

#[test]
fn a_ready_made_image_must_hold_the_parent_commit_and_gives_way_to_the_tree() {
    let Some(image) = docker_image() else { return };
    let project = Project::with_image(Some(image), LATENCY);
    project
        .add_files(&[("engine/__init__.py", "from engine import generated\n")])
        .edit_task("PYTHONPATH = '.'", "");
    let site = docker(&[
        "run",
        "--rm",
        image,
        "python3",
        "-c",
        "import sysconfig; print(sysconfig.get_path('purelib'))",
    ]);
    let installing = |commit: &str| {
        let (repo, tag) = (
            project.path("repo"),
            format!("evalk-test/ready:{}", commit.len()),
        );
        git(&repo, &["checkout", "--quiet", "--detach", commit]);
        write(&repo.join("engine/generated.py"), "");
        write(
            &repo.join("Dockerfile"),
            format!("FROM {image}\nCOPY engine {}/engine\n", site.trim()),
        );
        docker(&["build", "--quiet", "--tag", &tag, repo.to_str().unwrap()]);
        git(&repo, &["clean", "--quiet", "--force"]);
        tag
    };
    let (human, parent) = (installing("main"), installing("main~1"));
    project.set_patches(&[project.steps(10)]);
    let refused = Ran::from(project.run_command().args(["--image", &human])).exits(2);
    assert!(
        refused
            .stderr
            .contains("its engine/core.py differs from the parent commit's"),
        "{}",
        refused.stderr
    );
    Ran::from(project.run_command().args(["--image", &parent])).exits(0);
    assert_eq!(outcomes(&project.rows()), ["pass reaches_human"]);
}

#[test]
fn a_dockerfile_learns_the_commit_and_whether_any_arm_is_rebuilt() {
    let Some(image) = docker_image() else { return };
    let body = format!(
        "dockerfile = 'Dockerfile'\nargs = {{ OWN = 7 }}\n[build]\ncommand = 'cat /built-with'\n{LATENCY}"
    );
    let project = Project::with_image(Some(image), &body);
    let dockerfile = "ARG BASE\nFROM ${BASE}\nARG COMMIT\nARG NATIVE\nARG OWN\nCOPY tree /evalk/tree\nRUN echo $COMMIT $NATIVE $OWN > /built-with";
    write(&project.path("Dockerfile"), dockerfile);
    project.make_unique();
    let parent = git_line(&project.path("repo"), &["rev-parse", "main~1"]);
    for (patch, native) in [
        (project.steps(10), 0),
        (project.append("kernel.cu", "//"), 1),
    ] {
        project.evaluate(&[patch]);
        assert!(
            project
                .evalk(&["logs", "--arm", "parent", "--all"])
                .stdout
                .contains(&format!("{parent} {native} 7"))
        );
    }
}
