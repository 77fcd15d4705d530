//! The commands, each with its arguments and what it prints.

pub mod compare;
pub mod completions;
pub mod demo;
pub mod doctor;
pub mod export;
pub mod gc;
pub mod import;
pub mod label;
pub mod logs;
pub mod parse;
pub mod patch;
pub mod publish;
pub mod reparse;
pub mod report;
pub mod run;
pub mod status;
pub mod study;
pub mod sweep;
pub mod tasks;
pub mod validate;
