//! The one place that starts an executor. A new one gets a line in [`Executors::run`].

use bytesize::ByteSize;
use tokio_util::sync::CancellationToken;

use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Home;
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::retry;
use crate::host::executor::apptainer::ApptainerExecutor;
use crate::host::executor::docker::{Client, DockerExecutor};
use crate::host::executor::process::ProcessExecutor;
use crate::host::executor::{Executor, ExecutorChoice, MemoryLimit};
use crate::host::gc::{self, DiskLimits};
use crate::host::instance::Instance;

/// Work that any executor can do.
pub trait Work {
    type Output;

    async fn with(self, executor: &impl Executor) -> Result<Self::Output>;
}

/// What is needed to start an executor for one task.
pub struct Executors<'a> {
    pub choice: ExecutorChoice,
    pub home: &'a Home,
    pub instance: &'a Instance,
    pub memory: MemoryLimit,
    pub disk: DiskLimits,
    pub listener: &'a dyn Listener,
    pub stop: &'a CancellationToken,
}

impl Executors<'_> {
    /// Starts the chosen executor, which lasts until the work is done.
    pub async fn run<W: Work>(&self, work: W) -> Result<W::Output> {
        match self.choice {
            ExecutorChoice::Docker => Box::pin(self.run_in_docker(work)).await,
            ExecutorChoice::Apptainer => {
                let executor = ApptainerExecutor::new(self.home, self.instance, self.memory)?;
                Box::pin(work.with(&executor)).await
            }
            ExecutorChoice::Process => {
                let executor = ProcessExecutor::new(self.home, self.instance, self.memory)?;
                Box::pin(work.with(&executor)).await
            }
        }
    }

    async fn run_in_docker<W: Work>(&self, work: W) -> Result<W::Output> {
        let client = unless_stopped(self.stop, self.connect_to_docker()).await?;
        self.make_room(&client).await?;

        let executor = DockerExecutor::new(client.clone(), self.home, self.instance)?;
        let result = work.with(&executor).await;
        // The task's images count as in use for as long as its executor lives.
        drop(executor);

        // An interruption from here on must not hide what became of the task.
        let _ = self.make_room(&client).await;
        result
    }

    async fn connect_to_docker(&self) -> Result<Client> {
        retry::with_retries(try_to_connect, retry::warn(self.listener))
            .await
            .map_err(|failure| Error::incomplete(&failure))
    }

    /// Removes unused images as far as the disk limits ask. It fails only if it is interrupted.
    async fn make_room(&self, client: &Client) -> Result<()> {
        let dry_run = false;
        let collection = gc::collect(client, self.home, self.disk, dry_run);
        let removed = match unless_stopped(self.stop, collection).await {
            Ok(collected) => collected.removed,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            // If the engine has gone, the launches will report that.
            Err(error) => {
                tracing::info!("cannot remove unused images: {error}");
                return Ok(());
            }
        };

        for family in removed {
            let images = family.images.len();
            let size = ByteSize(family.bytes);
            let note = format!("removed {images} unused image(s), {size}, to make room");
            self.listener.on(Event::Preparing(&note));
        }
        Ok(())
    }
}

pub async fn unless_stopped<T>(
    stop: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    match stop.run_until_cancelled(work).await {
        Some(result) => result,
        None => Err(Error::Interrupted),
    }
}

/// Its failure is one that is worth more tries, since the engine may be restarting.
async fn try_to_connect() -> Result<Client, Failure> {
    Client::connect()
        .await
        .map_err(|error| Failure::new(Cause::ExecutorLost, error.to_string()))
}
