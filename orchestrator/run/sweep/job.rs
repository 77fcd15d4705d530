//! One order, from waiting for its turn to cleaning up after it.

use std::fs::{File, TryLockError};
use std::time::Duration;

use super::sittings::Sittings;
use super::status::{Entry, Stage};
use super::{Shared, TaskOutcome, TaskRequest};
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::home::Folder;
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::retry;
use crate::host::executor::docker::{Client, DockerExecutor};
use crate::host::executor::process::ProcessExecutor;
use crate::host::executor::{Executor, ExecutorKind};
use crate::host::gc;
use crate::host::slot::Requirements;
use crate::storage::Store;

const TURN_POLL: Duration = Duration::from_millis(250);

pub(super) struct Job<'a> {
    shared: &'a Shared<'a>,
    order: &'a TaskRequest,
    entry: Entry<'a>,
}

impl<'a> Job<'a> {
    pub fn new(shared: &'a Shared<'a>, position: usize, order: &'a TaskRequest) -> Self {
        Self {
            shared,
            order,
            entry: shared.tracker.entry(position),
        }
    }

    pub fn run(self) -> Result<TaskOutcome> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime =
            runtime.map_err(|error| Error::Incomplete(format!("cannot start a task: {error}")))?;
        let result = runtime.block_on(self.with_executor());
        // A fetch that was interrupted cannot be stopped, and is not waited for.
        runtime.shutdown_background();
        self.entry.end(&result);
        result
    }

    async fn with_executor(&self) -> Result<TaskOutcome> {
        let Shared {
            sweep,
            owner,
            layout,
            ..
        } = self.shared;
        let need = layout.need(&self.order.task)?;
        if sweep.terms.executor == ExecutorKind::Process {
            return self
                .evaluate_and_clean_up(&ProcessExecutor::new(sweep.home, owner)?, &need)
                .await;
        }
        let lost = |error: Error| Failure::new(Cause::ExecutorLost, error.to_string());
        let connect = retry::with_retries(
            || async { Client::connect().await.map_err(lost) },
            retry::warn(&self.entry),
        );
        let client = self
            .unless_stopped(async { connect.await.map_err(|lost| Error::Incomplete(lost.error)) })
            .await?;
        self.unless_stopped(self.make_room(&client)).await?;
        let result = self
            .evaluate_and_clean_up(
                &DockerExecutor::new(client.clone(), sweep.home, owner)?,
                &need,
            )
            .await;
        let _ = self.unless_stopped(self.make_room(&client)).await;
        result
    }

    async fn make_room(&self, client: &Client) -> Result<()> {
        // An engine that has gone is for the launches to report.
        let collected = gc::collect(
            client,
            self.shared.sweep.home,
            self.shared.sweep.terms.disk,
            false,
        )
        .await;
        for family in collected.iter().flat_map(|collected| &collected.removed) {
            let size = bytesize::ByteSize(family.bytes);
            self.entry.on(Event::Preparing(&format!(
                "removed {} unused image(s), {size}, to make room",
                family.images.len()
            )));
        }
        Ok(())
    }

    async fn evaluate_and_clean_up(
        &self,
        executor: &impl Executor,
        need: &Requirements,
    ) -> Result<TaskOutcome> {
        let store = Store::open(self.shared.sweep.home).await?;
        // Held until the clean-up is over, so that no other task gets a slot on which something still runs.
        let mut place = None;
        let work = async {
            let _turn = self.turn().await?;
            self.entry.enter(Stage::Waiting, &[]);
            let place = place.insert(self.shared.pool.admit(need).await);
            self.entry.enter(Stage::Preparing, place.positions());
            let _ = place.workshop().cores.confine(None);
            let mut sittings = Sittings {
                shared: self.shared,
                entry: &self.entry,
                executor,
                store: &store,
                need,
                place,
            };
            match &self.order.study {
                Some(design) => sittings.of_study(design).await,
                None => sittings.of_samples(self.order).await,
            }
        };
        let result = self.unless_stopped(work).await;
        if result.is_err() {
            executor.clean_up().await;
        }
        drop(place);
        // A container that was made while the connection broke has never been heard of.
        executor.clean_up().await;
        store.close().await;
        result
    }

    /// Waits while another evalk is at the same samples, whose results this one can then use.
    async fn turn(&self) -> Result<File> {
        let names: Vec<_> = self
            .order
            .samples
            .iter()
            .map(|sample| (&sample.agent, sample.index))
            .collect();
        let path = self
            .shared
            .sweep
            .home
            .folder(Folder::Locks)?
            .join(digest::key(&(&self.order.task.id, names)));
        let lock = File::create(&path).map_err(Error::writing(&path))?;
        let is_taken = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if is_taken() {
            self.entry.on(Event::Preparing(
                "waiting for another evalk, which is at the same samples",
            ));
            while is_taken() {
                tokio::time::sleep(TURN_POLL).await;
            }
        }
        Ok(lock)
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.shared
            .sweep
            .stop
            .run_until_cancelled(work)
            .await
            .unwrap_or(Err(Error::Interrupted))
    }
}
