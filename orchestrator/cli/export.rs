use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use evalk::error::{Error, Result};
use evalk::home::Home;
use evalk::report::{self, Row};
use evalk::store::Store;
use evalk::verdict::Rule;

use super::output;
use super::results::Filter;

/// Write one row for each sample
#[derive(clap::Args)]
#[command(after_help = "Example:\n  evalk export --format jsonl --output results.jsonl")]
pub struct Args {
    #[arg(long, value_enum, default_value_t = Format::Jsonl)]
    format: Format,
    /// The file to write [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The same as --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    rule: Rule,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Jsonl,
}

impl Args {
    pub async fn run(self, home: &Home) -> Result<()> {
        let store = Store::open_or_empty(home).await?;
        let rows = report::rows(&store, &self.filter.samples(&store).await?, self.rule).await?;
        let write = |out: &mut dyn Write| match self.format {
            Format::Jsonl => write_jsonl(&rows, out),
        };
        match self.output.as_deref().filter(|path| *path != Path::new("-")) {
            Some(path)
                if path
                    .canonicalize()
                    .is_ok_and(|path| home.database().canonicalize().is_ok_and(|ours| ours == path)) =>
            {
                Err(Error::writing(path)(io::Error::other("it is evalk's own database")))
            }
            Some(path) => replace(path, write).map_err(Error::writing(path)),
            None => output::write(write),
        }
    }
}

fn write_jsonl(rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
    rows.iter().try_for_each(|row| {
        serde_json::to_writer(&mut *out, row)?;
        writeln!(out)
    })
}

/// An earlier file stays whole until the new one is. A device, a pipe or a link is written through instead.
fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: &std::fs::File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fill(&std::fs::File::create(path)?);
    }
    let folder = path.parent().unwrap_or(path);
    let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    let file = file.map_err(|error| io::Error::from(error.kind()))?;
    fill(file.as_file())?;
    Ok(file.persist(path).map(drop)?)
}
