//! End-to-end tests of the real binary, on real git repositories, SQLite and Docker.

mod assets;
mod bad_input;
mod catalogue;
mod corpus;
mod dataset;
mod demo;
mod docker;
mod faults;
mod gpus;
mod guards;
mod labels;
mod manual;
mod page;
mod patch_check;
mod publish;
mod reading;
mod run;
mod slurm;
mod sources;
mod stored;
mod study;
mod supervision;
mod support;
mod sweep;
mod verdicts;
