//! Reads the tokens that SGLang's client finds when it tokenises the replies again.
//!
//! That client books a reply with no text as a success, and credits it with all the tokens that it
//! asked for. Only this second count shows the loss.

use std::sync::LazyLock;

use regex::Regex;

use super::{Count, Lines};
use crate::foundation::outcome::{Cause, Failure};

/// In the table, or in the result file.
static RECOUNT: LazyLock<Regex> = LazyLock::new(|| {
    let label = r#"Total generated tokens \(retokenized\)|"total_output_tokens_retokenized""#;
    Regex::new(&format!(r"(?:{label}):\s*([0-9]+)")).unwrap()
});

/// The count of the last result. `None` for a client that has no such count.
pub fn recounted_tokens(lines: &Lines) -> Option<Count> {
    let found = RECOUNT.captures_iter(lines.text()).last()?;
    Some(Count::new(found[1].parse().ok()?, &found[0]))
}

pub(super) fn lack_of_text(lines: &Lines) -> Option<Failure> {
    let count = recounted_tokens(lines)?;
    if count.value > 0 {
        return None;
    }
    let problem = format!("no reply held any text: `{}`", count.line);
    Some(Failure::new(Cause::RequestsFailed, problem))
}
