//! Does the measuring, with the folders before it as its parts.
//!
//! From the inside out: [`launch`] runs one arm once, [`evaluate`] measures the samples of one
//! task, [`sweep`] runs many tasks on one host, and [`slurm`] runs them on a cluster. [`design`]
//! reads the file of a serving study, and [`doctor`] checks a host before any of this.

pub mod design;
pub mod doctor;
pub mod evaluate;
pub mod executors;
pub mod launch;
pub mod slurm;
pub mod sweep;
