//! The hidden command that each job of `evalk sweep --slurm` runs on its node.

use crate::cli::{measure, watch};
use crate::foundation::error::{Error, Result};
use crate::foundation::home::Home;
use crate::run::slurm::{Assignment, Cluster};

/// Carry out one task of a Slurm sweep
#[derive(clap::Args)]
pub struct Args {
    array: String,
    #[arg(env = "SLURM_ARRAY_TASK_ID")]
    element: usize,
}

impl Args {
    pub fn run(self, home: &Home) -> Result<()> {
        let Some(job_dir) = Cluster::new(home).desk(&self.array, self.element) else {
            let problem = format!(
                "this node finds no such job in {}, which all nodes must share",
                home.path().display()
            );
            let hint = "submit the sweep again, with a --home on a disk that the nodes mount";
            return Err(Error::Slurm(problem).with_hint(Some(hint)));
        };
        watch::open_log();
        tracing::info!("this job's folder is {}", job_dir.home.path().display());

        let (assignment, _lock) = job_dir.begin()?;
        let result = carry_out(&assignment, &job_dir.home);
        let outcome = match &result {
            Ok(()) => Ok(()),
            Err(error) => Err(error.to_string()),
        };
        job_dir.set_outcome(&outcome)?;
        result
    }
}

fn carry_out(assignment: &Assignment, job_home: &Home) -> Result<()> {
    let outcome = measure::run_one(&assignment.order, &assignment.terms, job_home)?;
    measure::check_human_ran(&outcome)
}
