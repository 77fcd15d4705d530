use std::process::{Command, Stdio};
use std::sync::OnceLock;

use super::{Ran, say_skipped};

const IMAGE: &str = "evalk-test/python:1";

pub fn docker(arguments: &[&str]) -> String {
    Ran::from(Command::new("docker").args(arguments)).exits(0).stdout
}

/// An image with a shell and Python. Without an engine the test is skipped, except in CI, where it fails.
pub fn docker_image() -> Option<&'static str> {
    static AVAILABLE: OnceLock<bool> = OnceLock::new();
    let succeeds =
        |arguments: &[&str]| Command::new("docker").args(arguments).output().is_ok_and(|ran| ran.status.success());
    let available = *AVAILABLE.get_or_init(|| {
        let answers = succeeds(&["info"]);
        if answers && !succeeds(&["image", "inspect", IMAGE]) {
            let script = super::fixture("base_image.py");
            let mut tar = Command::new("python3").arg(script).stdout(Stdio::piped()).spawn().unwrap();
            Ran::from(Command::new("docker").args(["import", "-", IMAGE]).stdin(tar.stdout.take().unwrap())).exits(0);
            assert!(tar.wait().unwrap().success());
        }
        answers
    });
    if !available {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs a Docker engine");
        say_skipped("no Docker engine answers");
    }
    available.then_some(IMAGE)
}
