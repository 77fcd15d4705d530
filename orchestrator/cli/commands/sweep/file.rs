//! Reads a sweep's TOML file, in which each key is the name of an option.
//!
//! The keys are turned into arguments before the command line is parsed, so the file accepts
//! exactly what the command line accepts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::{Table, Value};

use crate::foundation::error::{Error, Result};
use crate::foundation::text::{self, MIB};
use crate::input::task::catalogue;

/// If `arguments` are those of `evalk sweep FILE`, adds the file's options to them. `evalk` is the
/// definition of the whole command line.
pub fn add_options_of_sweep_file(arguments: &mut Vec<OsString>, evalk: Command) -> Result<()> {
    let sweep = evalk.find_subcommand("sweep").cloned();
    let sweep = sweep.expect("evalk has this command");

    // Errors are for the real parse to report. The file may yet supply what is missing.
    let Ok(first_look) = evalk.ignore_errors(true).try_get_matches_from(&*arguments) else {
        return Ok(());
    };
    let Some(("sweep", given)) = first_look.subcommand() else {
        return Ok(());
    };
    let Some(path) = given.get_one::<PathBuf>("file") else {
        return Ok(());
    };

    let file = SweepFile { path, sweep };
    let source = text::read(path, MIB)?;
    let options = file
        .arguments(&source, given)
        .map_err(|problem| Error::BadFile {
            path: path.clone(),
            kind: "sweep file",
            problem,
        })?;

    // Nothing after `--` is read as an option.
    let separator = arguments.iter().position(|word| word == "--");
    let end = separator.unwrap_or(arguments.len());
    arguments.splice(end..end, options);
    Ok(())
}

struct SweepFile<'a> {
    path: &'a Path,
    /// The definition of `evalk sweep`.
    sweep: Command,
}

impl SweepFile<'_> {
    /// The arguments for every key whose option is not among those `given`.
    fn arguments(&self, source: &str, given: &ArgMatches) -> Result<Vec<OsString>, String> {
        let mut table: Table = text::from_toml(source)?;
        flatten_slurm_table(&mut table);

        let mut arguments = Vec::new();
        for (key, value) in table {
            let option = self.find_option(&key)?;
            if given.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine) {
                continue;
            }
            let values = match value {
                Value::Array(values) => values,
                value => vec![value],
            };
            for value in values {
                arguments.extend(self.argument(option, &key, value)?);
            }
        }
        Ok(arguments)
    }

    fn find_option(&self, key: &str) -> Result<&Arg, String> {
        let wanted = key.replace('_', "-");
        for option in self.sweep.get_arguments() {
            if long_names(option).contains(&wanted.as_str()) {
                return Ok(option);
            }
        }
        let all_names = self.sweep.get_arguments().flat_map(long_names);
        let nearest = text::nearest(&wanted, all_names).unwrap_or_default();
        Err(format!(
            "unknown key `{}` (did you mean `{}`?)",
            text::one_line(key, 60),
            nearest.replace('-', "_")
        ))
    }

    /// `--name=value`, or `--name` for a flag. `None` for a flag that is `false`.
    fn argument(&self, option: &Arg, key: &str, value: Value) -> Result<Option<OsString>, String> {
        let name = option.get_long().unwrap_or_default();
        let is_flag = !option.get_action().takes_values();
        let value: OsString = match value {
            Value::Boolean(true) if is_flag => return Ok(Some(format!("--{name}").into())),
            Value::Boolean(false) if is_flag => return Ok(None),
            Value::String(text) => match name {
                "task" | "patches" => self.path_or_name(text).into(),
                "repo" => self.folder().join(text).into(),
                _ => text.into(),
            },
            Value::Integer(number) => number.to_string().into(),
            Value::Float(number) => number.to_string().into(),
            _ => return Err(format!("`{key}` must be text or a number")),
        };

        let mut argument = OsString::from(format!("--{name}="));
        argument.push(value);
        match self.problem_with(&argument) {
            Some(problem) => Err(format!("`{key}`: {problem}")),
            None => Ok(Some(argument)),
        }
    }

    /// Where the file's relative paths start.
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    /// A built-in task's name or an `hf://` address stays as it is.
    fn path_or_name(&self, text: String) -> PathBuf {
        let path = self.folder().join(&text);
        let is_url = text.contains("://");
        if path.exists() || (catalogue::looks_like_path(&text) && !is_url) {
            path
        } else {
            text.into()
        }
    }

    /// What clap says is wrong with one option's value. Asking now lets the error name the file and
    /// the key. How the option goes with the others is left to the real parse.
    fn problem_with(&self, argument: &OsString) -> Option<String> {
        let words = ["sweep".as_ref(), argument.as_os_str()];
        let error = self.sweep.clone().try_get_matches_from(words).err()?;
        let is_about_the_value = matches!(
            error.kind(),
            ErrorKind::InvalidValue | ErrorKind::TooManyValues | ErrorKind::ValueValidation
        );
        if !is_about_the_value {
            return None;
        }

        let message = error.to_string();
        let first_paragraph = message.trim_start_matches("error: ").split("\n\n").next()?;
        let words: Vec<_> = first_paragraph.split_whitespace().collect();
        Some(words.join(" "))
    }
}

/// A `[slurm]` table stands for `--slurm`, and its keys are options like any others.
fn flatten_slurm_table(table: &mut Table) {
    if let Some(Value::Table(slurm)) = table.get("slurm").cloned() {
        table.insert("slurm".into(), true.into());
        table.extend(slurm);
    }
}

/// An option's name and its aliases.
fn long_names(option: &Arg) -> Vec<&str> {
    let mut names = Vec::from_iter(option.get_long());
    names.extend(option.get_all_aliases().unwrap_or_default());
    names
}
