//! Takes one task through a sweep: gets it an executor and a slot, measures it, and cleans up.

use std::fs::File;

use super::sittings::{Sittings, confine_this_thread};
use super::status::Stage;
use super::tracker::TaskTracker;
use super::{Shared, TaskOutcome, TaskRequest};
use crate::foundation::activity::Activity;
use crate::foundation::digest;
use crate::foundation::error::{Error, Result};
use crate::foundation::event::{Event, Listener};
use crate::foundation::file_lock;
use crate::foundation::home::Folder;
use crate::foundation::text::one_line;
use crate::host::executor::{Executor, MemoryLimit};
use crate::host::slot::{Requirements, SlotLease};
use crate::run::executors::{Executors, Work, unless_stopped};
use crate::storage::Store;

const ID_WIDTH: usize = 80;

pub(super) struct Job<'a> {
    shared: &'a Shared<'a>,
    request: &'a TaskRequest,
    tracker: TaskTracker<'a>,
}

impl<'a> Job<'a> {
    /// `position` is the request's among those of the sweep.
    pub fn new(shared: &'a Shared<'a>, position: usize, request: &'a TaskRequest) -> Self {
        Self {
            shared,
            request,
            tracker: shared.tracker.task(position),
        }
    }

    /// Blocks the calling thread until the task has ended.
    pub fn run(self) -> Result<TaskOutcome> {
        // The thread does nothing but this task, so all that it logs belongs in the span.
        let id = one_line(&self.request.task.id, ID_WIDTH);
        let _span = tracing::info_span!("task", %id).entered();

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| {
                let hint =
                    "raise the limit on open files with `ulimit -n`, and run the command again";
                Error::Incomplete(format!("cannot start a task: {error}")).with_hint(Some(hint))
            })?;
        let result = runtime.block_on(self.run_with_chosen_executor());
        // After an interruption a git fetch may still be running. It cannot be stopped, so the
        // runtime must not wait for it.
        runtime.shutdown_background();

        self.tracker.end(&result);
        result
    }

    async fn run_with_chosen_executor(&self) -> Result<TaskOutcome> {
        let shared = self.shared;
        let requirements = shared.layout.need(&self.request.task)?;
        tracing::info!("its results are keyed by {:?}", requirements.hardware);
        let executors = Executors {
            choice: shared.options.executor,
            home: shared.home,
            instance: shared.instance,
            memory: MemoryLimit::of(&shared.options.split),
            disk: shared.options.disk,
            listener: &self.tracker,
            stop: shared.stop,
        };
        let measuring = Measuring {
            job: self,
            requirements,
        };
        executors.run(measuring).await
    }

    async fn measure_and_clean_up(
        &self,
        executor: &impl Executor,
        requirements: &Requirements,
    ) -> Result<TaskOutcome> {
        let store = Store::open(self.shared.home).await?;

        // An interruption drops the work, but the lease must last until the clean-up is over.
        // Otherwise another task could get a slot on which something still runs.
        let mut lease = None;
        let work = async {
            let _samples_lock = self.lock_samples().await?;
            let lease = lease.insert(self.wait_for_admission(requirements).await);
            let mut sittings = Sittings {
                shared: self.shared,
                tracker: &self.tracker,
                executor,
                store: &store,
                requirements,
                lease,
            };
            match &self.request.study {
                Some(design) => sittings.measure_study(design).await,
                None => sittings.measure_samples(self.request).await,
            }
        };
        let result = unless_stopped(self.shared.stop, work).await;
        if result.is_err() {
            executor.clean_up().await;
        }
        drop(lease);

        // Even a task that ended well can leave a container: one that the engine created while the
        // connection broke, so that evalk never learnt its id.
        executor.clean_up().await;
        store.close().await;
        result
    }

    /// Waits while another evalk measures the same samples, whose results this one can then reuse.
    async fn lock_samples(&self) -> Result<File> {
        let locks = self.shared.home.folder(Folder::Locks)?;
        let path = locks.join(samples_key(self.request));
        let lock = File::create(&path).map_err(Error::writing(&path))?;
        if file_lock::try_take(&lock) {
            return Ok(lock);
        }

        let note = "waiting for another evalk, which is measuring the same samples";
        self.tracker.on(Event::Preparing(note));
        let _activity = Activity::begin(note);
        file_lock::take(&lock).await;
        Ok(lock)
    }

    /// Waits for a slot or for room on the spare cores, and moves this thread there.
    async fn wait_for_admission<'l>(&'l self, requirements: &'l Requirements) -> SlotLease<'l> {
        self.tracker.enter(Stage::Waiting, &[]);
        let lease = self.shared.pool.admit(requirements).await;
        self.tracker.enter(Stage::Preparing, lease.positions());
        confine_this_thread(&lease.workshop().cores);
        lease
    }
}

struct Measuring<'j> {
    job: &'j Job<'j>,
    requirements: Requirements,
}

impl Work for Measuring<'_> {
    type Output = TaskOutcome;

    async fn with(self, executor: &impl Executor) -> Result<TaskOutcome> {
        self.job
            .measure_and_clean_up(executor, &self.requirements)
            .await
    }
}

fn samples_key(request: &TaskRequest) -> String {
    let names: Vec<_> = request
        .samples
        .iter()
        .map(|sample| (&sample.agent, sample.index))
        .collect();
    digest::key(&(&request.task.id, names))
}
