//! Data goes to standard output and everything else to standard error. Neither panics when its reader has gone.

use std::fmt::Display;
use std::fs::Permissions;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;

use super::watch;
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;

pub fn write(write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<()> {
    watch::remove_bars();
    let mut stdout = BufWriter::new(io::stdout());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.map_err(Error::writing(Path::new("standard output"))),
    }
}

pub fn text(text: impl Display) -> Result<()> {
    write(|stdout| write!(stdout, "{text}"))
}

pub fn json(value: &impl Serialize) -> Result<()> {
    write(|stdout| {
        serde_json::to_writer_pretty(&mut *stdout, value)?;
        writeln!(stdout)
    })
}

pub fn note(line: impl Display) {
    watch::note(&line.to_string());
}

/// To the file, or with none or `-`, to standard output.
pub fn file(
    path: Option<&Path>,
    home: &Home,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> Result<()> {
    let is_database = |path: &Path| {
        path.canonicalize().is_ok_and(|path| {
            home.database()
                .canonicalize()
                .is_ok_and(|ours| ours == path)
        })
    };
    match path.filter(|path| *path != Path::new("-")) {
        Some(path) if is_database(path) => Err(Error::writing(path)(io::Error::other(
            "it is evalk's own database",
        ))),
        Some(path) => replace(path, fill).map_err(Error::writing(path)),
        None => write(fill),
    }
}

/// An earlier file stays whole until the new one is. A device, a pipe or a link is written through instead.
fn replace(
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file: &std::fs::File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fill(&std::fs::File::create(path)?);
    }
    let folder = path.parent().unwrap_or(path);
    let file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder);
    let file = file.map_err(|error| io::Error::from(error.kind()))?;
    fill(file.as_file())?;
    Ok(file.persist(path).map(drop)?)
}
