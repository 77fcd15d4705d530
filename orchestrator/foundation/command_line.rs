//! Reads options out of a benchmark's command, as Python's argparse would.

pub struct CommandLine(Vec<String>);

impl CommandLine {
    pub fn new(command: &str) -> Self {
        let mut command = command.replace("\\\n", " ");
        // A case of a matrix begins by exporting its variables, whose values the options then have.
        let exports = command
            .strip_prefix("export EVALK_")
            .and_then(|_| command.split_once(';'))
            .map(|(line, _)| line.to_owned());
        for (name, value) in exports
            .iter()
            .flat_map(|line| line.split(' '))
            .filter_map(|word| word.split_once('='))
        {
            command = command
                .replace(&format!("${{{name}}}"), value)
                .replace(&format!("${name}"), value);
        }
        Self(
            shlex::split(&command)
                .unwrap_or_else(|| command.split_whitespace().map(String::from).collect()),
        )
    }

    pub fn words(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// The last value of an option. `name` marks the shortest abbreviation with `|`, as in `--num-p|rompts`.
    pub fn value(&self, name: &str) -> Option<&str> {
        let at = self.0.iter().rposition(|word| spells(word, name))?;
        let value = self.0[at]
            .split_once('=')
            .map(|(_, value)| value)
            .or(self.0.get(at + 1).map(String::as_str))?;
        Some(value.split([';', '&', '|', ')']).next().unwrap_or(value))
    }

    pub fn has(&self, name: &str) -> bool {
        self.words().any(|word| spells(word, name))
    }
}

fn spells(word: &str, name: &str) -> bool {
    let written = word
        .split(['=', ';'])
        .next()
        .unwrap_or(word)
        .replace('_', "-");
    let (required, optional) = name.split_once('|').unwrap_or((name, ""));
    written
        .strip_prefix(required)
        .is_some_and(|rest| optional.starts_with(rest))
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
