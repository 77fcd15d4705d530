//! End-to-end tests of the real binary, on real git repositories, SQLite and Docker.

mod bad_input;
mod corpus;
mod demo;
mod docker;
mod guards;
mod patch_check;
mod reading;
mod run;
mod supervision;
mod support;
