//! Data goes to standard output and everything else to standard error. Neither panics when its reader has gone.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use evalk::error::{Error, Result};
use serde::Serialize;

pub fn write(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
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
    let _ = writeln!(io::stderr(), "{line}");
}
