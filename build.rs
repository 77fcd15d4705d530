//! Compiles the runner as a static executable, which the library embeds.
//!
//! Calling rustc here, rather than making the runner a package of its own, is what lets a plain `cargo install`
//! produce it: cargo applies link flags to whole builds only. The price is that the runner can use no crates.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    for folder in ["runner-image", "migrations", "tasks"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    let from_cargo = |name: &str| env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}"));
    let status = Command::new(from_cargo("RUSTC"))
        .args([
            "runner-image/main.rs",
            "--edition=2024",
            "--crate-name=evalk_runner",
        ])
        .args([
            "-Copt-level=s",
            "-Cpanic=abort",
            "-Cstrip=symbols",
            "-Ctarget-feature=+crt-static",
        ])
        .arg("--target")
        .arg(from_cargo("TARGET"))
        .arg("-o")
        .arg(PathBuf::from(from_cargo("OUT_DIR")).join("evalk-runner"))
        .status()
        .expect("rustc can be started");
    assert!(
        status.success(),
        "the runner did not build; linking it needs a static libc (glibc-static on Fedora)"
    );
}
