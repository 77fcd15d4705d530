//! End-to-end tests of the real binary, on real git repositories, SQLite and Docker.

mod assets;
mod bad_input;
mod catalogue;
mod corpus;
mod demo;
mod docker;
mod guards;
mod patch_check;
mod reading;
mod run;
mod sources;
mod supervision;
mod support;
mod verdicts;
