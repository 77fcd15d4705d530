//! A sweep's TOML file, which is its command line by other means: each key is an option's name.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::{Table, Value};

use crate::foundation::error::{Error, Result};
use crate::foundation::text::{self, MIB};
use crate::input::task::catalogue;

/// The options that the file adds to those `given`. Its paths start from its own folder.
pub fn arguments(path: &Path, sweep: &Command, given: &ArgMatches) -> Result<Vec<OsString>> {
    let bad = |problem| Error::BadFile {
        path: path.into(),
        kind: "sweep file",
        problem,
    };
    let mut table: Table = text::from_toml(&text::read(path, MIB)?).map_err(bad)?;
    if let Some(Value::Table(slurm)) = table.get("slurm").cloned() {
        table.extend([("slurm".into(), true.into())].into_iter().chain(slurm));
    }
    let mut arguments = Vec::new();
    for (key, value) in table {
        let option = find(sweep, &key).map_err(bad)?;
        let name = option.get_long().unwrap_or_default();
        if given.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine) {
            continue;
        }
        for value in if let Value::Array(values) = value {
            values
        } else {
            vec![value]
        } {
            let value = match value {
                Value::Boolean(is_set) if !option.get_action().takes_values() => {
                    arguments.extend(is_set.then(|| format!("--{name}").into()));
                    continue;
                }
                Value::String(text) if name == "task" || name == "patches" => {
                    beside(path, text).into_os_string()
                }
                Value::String(text) if name == "repo" => {
                    path.with_file_name("").join(text).into_os_string()
                }
                Value::String(text) => text.into(),
                Value::Integer(number) => number.to_string().into(),
                Value::Float(number) => number.to_string().into(),
                _ => return Err(bad(format!("`{key}` must be text or a number"))),
            };
            let argument = OsString::from_iter([format!("--{name}=").into(), value]);
            check(sweep, &argument).map_err(|problem| bad(format!("`{key}`: {problem}")))?;
            arguments.push(argument);
        }
    }
    Ok(arguments)
}

fn find<'c>(sweep: &'c Command, key: &str) -> Result<&'c Arg, String> {
    let names = |option: &'c Arg| {
        option
            .get_long()
            .into_iter()
            .chain(option.get_all_aliases().unwrap_or_default())
    };
    let wanted = key.replace('_', "-");
    sweep
        .get_arguments()
        .find(|option| names(option).any(|name| name == wanted))
        .ok_or_else(|| {
            let nearest =
                text::nearest(&wanted, sweep.get_arguments().flat_map(names)).unwrap_or_default();
            format!(
                "unknown key `{}` (did you mean `{}`?)",
                text::one_line(key, 60),
                nearest.replace('-', "_")
            )
        })
}

/// What is wrong with one option's value, apart from how it goes with the others.
fn check(sweep: &Command, argument: &OsString) -> Result<(), String> {
    use clap::error::ErrorKind::{InvalidValue, TooManyValues, ValueValidation};
    match sweep
        .clone()
        .try_get_matches_from(["sweep".as_ref(), argument.as_os_str()])
    {
        Err(error) if matches!(error.kind(), InvalidValue | TooManyValues | ValueValidation) => {
            let message = error.to_string();
            let sentence = message
                .trim_start_matches("error: ")
                .split("\n\n")
                .next()
                .unwrap_or_default();
            Err(sentence.split_whitespace().collect::<Vec<_>>().join(" "))
        }
        _ => Ok(()),
    }
}

fn beside(file: &Path, name: String) -> PathBuf {
    let path = file.parent().unwrap_or(file).join(&name);
    if path.exists() || catalogue::looks_like_path(&name) && !name.contains("://") {
        path
    } else {
        name.into()
    }
}
