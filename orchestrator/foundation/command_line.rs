//! Reads options out of a benchmark's command, as Python's argparse would.
//!
//! argparse takes any unambiguous abbreviation of an option. So an option's name is given here with
//! a `|` after its shortest abbreviation, as in `--num-p|rompts`.

/// The shell's operators that can follow a value with no space between, as in `--seed 1;`.
const OPERATORS: [char; 4] = [';', '&', '|', ')'];

/// A shell command, split into words.
pub struct CommandLine {
    words: Vec<String>,
}

impl CommandLine {
    pub fn new(command: &str) -> Self {
        let joined = command.replace("\\\n", " ");
        let command = expand_case_variables(&joined);
        let words = match shlex::split(&command) {
            Some(words) => words,
            // Its quotes do not balance.
            None => command.split_whitespace().map(String::from).collect(),
        };
        Self { words }
    }

    pub fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.words.iter().map(String::as_str)
    }

    /// The last value of an option, written as either `--name value` or `--name=value`.
    pub fn value(&self, name: &str) -> Option<&str> {
        let position = self.words.iter().rposition(|word| spells(word, name))?;
        let value = match self.words[position].split_once('=') {
            Some((_, value)) => value,
            None => self.words.get(position + 1)?,
        };
        Some(before_any(value, &OPERATORS))
    }

    /// Whether the option is given, with or without a value.
    pub fn has(&self, name: &str) -> bool {
        self.words().any(|word| spells(word, name))
    }
}

/// The command for a case of a matrix begins with `export EVALK_A=1 EVALK_B=2;`, and its options
/// refer to those variables. This puts the values in their place.
fn expand_case_variables(command: &str) -> String {
    let mut expanded = command.to_owned();
    if command.starts_with("export EVALK_")
        && let Some((exports, _)) = command.split_once(';')
    {
        for (name, value) in exports.split(' ').filter_map(|word| word.split_once('=')) {
            expanded = expanded
                .replace(&format!("${{{name}}}"), value)
                .replace(&format!("${name}"), value);
        }
    }
    expanded
}

/// Whether a word is the option `name` or an abbreviation of it. `_` may stand for `-`.
fn spells(word: &str, name: &str) -> bool {
    let written = before_any(word, &['=', ';']).replace('_', "-");
    let (required, optional) = name.split_once('|').unwrap_or((name, ""));
    written
        .strip_prefix(required)
        .is_some_and(|rest| optional.starts_with(rest))
}

fn before_any<'t>(text: &'t str, ends: &[char]) -> &'t str {
    match text.split_once(ends) {
        Some((before, _)) => before,
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_option_is_found() {
        for command in [
            "bench --num-prompts 8",
            "bench --num_prompts=8 --seed 1",
            "bench --num-prompt '8'; echo done",
            "bench --num-prompts 2 && bench \\\n --num-prompts 8",
        ] {
            assert_eq!(
                CommandLine::new(command).value("--num-p|rompts"),
                Some("8"),
                "{command}"
            );
        }
    }

    #[test]
    fn longer_options_and_quoted_text_are_not_mistaken_for_it() {
        let command = CommandLine::new(
            "bench --num-prompts-per-group 8 --label '--x --num-prompts 3' --num 4",
        );
        assert_eq!(command.value("--num-p|rompts"), None);
    }
}
