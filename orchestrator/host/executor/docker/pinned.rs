//! The build of an image that holds a task's pinned packages, and nothing of its repository.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use super::archive::Archive;
use crate::host::executor::ImageId;
use crate::host::executor::install::{self, IndexAccess};
use crate::input::task::Pins;
use crate::trees::patch::MODE_FILE;

const SETUP: &str = "/opt/evalk/install";
const ENVIRONMENT: &str = "/opt/evalk/environment";

/// The build context, as a tar file. It takes room in `folder` until it is closed.
///
/// The caller gives the variables of `access` as build arguments. An index's address may hold a
/// password, and no container sees a build's arguments.
pub fn archive(
    from: &ImageId,
    pins: Pins,
    access: &IndexAccess,
    folder: &Path,
) -> io::Result<File> {
    let mut archive = Archive::new(tempfile::tempfile_in(folder)?);
    archive.add_file(
        "Dockerfile",
        MODE_FILE,
        dockerfile(from, pins, access).as_bytes(),
    )?;
    archive.add_folder("install")?;
    archive.add_file("install/install.sh", MODE_FILE, install::SCRIPT.as_bytes())?;
    archive.add_file(
        "install/requirements.txt",
        MODE_FILE,
        install::requirements(pins).as_bytes(),
    )?;
    if let Some(certificates) = &access.certificates {
        archive.add_file(
            "install/certificates.pem",
            MODE_FILE,
            &std::fs::read(certificates)?,
        )?;
    }
    let mut file = archive.finish()?;
    file.rewind()?;
    Ok(file)
}

fn dockerfile(from: &ImageId, pins: Pins, access: &IndexAccess) -> String {
    let mut variables = vec!["UV_NO_CACHE=1".to_owned()];
    if access.certificates.is_some() {
        for name in IndexAccess::CERTIFICATE_VARIABLES {
            variables.push(format!("{name}={SETUP}/certificates.pem"));
        }
    }
    let variables = variables.join(" ");
    let python = pins.python;

    let mut text = format!("FROM {}\nUSER 0\nCOPY install {SETUP}\n", from.0);
    for name in access.variables.keys() {
        text += &format!("ARG {name}\n");
    }
    text += &format!(
        "RUN {variables} /bin/sh {SETUP}/install.sh {ENVIRONMENT} {python} {SETUP}/requirements.txt\n"
    );
    text += &format!("ENV PATH={ENVIRONMENT}/bin:$PATH\n");
    text
}
