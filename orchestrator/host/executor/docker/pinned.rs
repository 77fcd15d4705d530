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

/// The build context, as a tar file that is kept in `folder` for as long as it is open.
///
/// The variables of `access` are to be given as build arguments. An index's address may hold a password, and no
/// container sees those.
pub fn archive(
    from: &ImageId,
    pins: Pins,
    access: &IndexAccess,
    folder: &Path,
) -> io::Result<File> {
    let mut archive = Archive::new(
        tempfile::tempfile_in(folder)?,
        crate::foundation::clock::LONG_AGO_S,
    );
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
    let mut lines = vec![
        format!("FROM {}", from.0),
        "USER 0".into(),
        format!("COPY install {SETUP}"),
    ];
    lines.extend(access.variables.keys().map(|name| format!("ARG {name}")));
    let mut variables = vec!["UV_NO_CACHE=1".to_owned()];
    if access.certificates.is_some() {
        variables.extend(
            IndexAccess::CERTIFICATE_VARIABLES
                .map(|name| format!("{name}={SETUP}/certificates.pem")),
        );
    }
    let install = format!(
        "/bin/sh {SETUP}/install.sh {ENVIRONMENT} {} {SETUP}/requirements.txt",
        pins.python
    );
    lines.push(format!("RUN {} {install}", variables.join(" ")));
    lines.push(format!("ENV PATH={ENVIRONMENT}/bin:$PATH"));
    lines.join("\n") + "\n"
}
