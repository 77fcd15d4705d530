//! Compiles the runner as a static executable, which the library embeds.
//!
//! Cargo applies link flags only to a whole build, so a plain `cargo install` could not link a
//! package of the runner's own statically. Calling rustc here can. The price is that the runner
//! can use no crates.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

/// The folders that end up in the binary. Unless told, cargo does not notice a new file in them.
const EMBEDDED_FOLDERS: [&str; 3] = ["runner-image", "migrations", "tasks"];

fn main() {
    for folder in EMBEDDED_FOLDERS {
        println!("cargo::rerun-if-changed={folder}");
    }

    let executable = PathBuf::from(from_cargo("OUT_DIR")).join("evalk-runner");
    let status = Command::new(from_cargo("RUSTC"))
        .arg("runner-image/main.rs")
        .arg("--edition=2024")
        .arg("--crate-name=evalk_runner")
        .arg("-Copt-level=s")
        .arg("-Cpanic=abort")
        .arg("-Cstrip=symbols")
        .arg("-Ctarget-feature=+crt-static")
        .arg("--target")
        .arg(from_cargo("TARGET"))
        .arg("-o")
        .arg(executable)
        .status()
        .expect("rustc can be started");
    assert!(
        status.success(),
        "the runner did not build; linking it needs a static libc (glibc-static on Fedora)"
    );
}

/// A variable that cargo sets for every build script.
fn from_cargo(name: &str) -> OsString {
    env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"))
}
