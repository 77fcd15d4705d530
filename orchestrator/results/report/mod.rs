//! From the store to result rows, and from rows to scores, tables and the HTML page.

mod compare;
pub mod contradiction;
pub mod describe;
mod filter;
mod flags;
pub mod html;
mod row;
mod scores;
mod sentence;
pub mod study;
mod style;
mod summary;
pub mod table;

pub use self::compare::Comparison;
pub use self::filter::{Demo, Filter};
pub(crate) use self::flags::RowFlag;
pub use self::row::{References, Row, as_columns, from_columns, rows};
pub use self::style::Style;
pub use self::summary::{AgentSummary, Counts, Report};
