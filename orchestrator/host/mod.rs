//! The machine that launches run on: its images, sandboxes, GPUs, cores and disk.
//!
//! An [`executor`] makes images and starts sandboxes, and a new one goes there. [`slot`] shares out
//! the GPUs and cores. [`instance`] and [`gc`] find and remove what a killed evalk left behind.

pub mod disk;
pub mod executor;
pub mod gc;
pub mod instance;
pub mod slot;
