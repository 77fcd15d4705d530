//! Each public trait, implemented as another program would.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::MutexGuard;

use evalk::error::Error;
use evalk::event::{Event, Listener};
use evalk::executor::{BaseRequest, Executor, ExecutorKind, ImageId, Sandbox, SandboxRequest};
use evalk::git::TreeId;
use evalk::observation::Phase;
use evalk::outcome::{Failure, Status};
use evalk::patch::{Base, Changes, File};
use evalk::schedule::{Lab, Observed};
use evalk::sweep::{Observer, Snapshot};
use evalk::tabular::{Fields, Sink};
use evalk::task::Task;

use crate::Outside;

/// Implements methods for a type that has no values.
macro_rules! methods {
    ($(async fn $name:ident($($type:ty),*) $(-> $output:ty)?;)+) => {$(
        async fn $name(&self, $(_: $type),*) $(-> $output)? {
            match self.0 {}
        }
    )+};
}

// `Outside` has the required methods only, so the provided ones must stay provided.

impl Executor for Outside {
    const KIND: ExecutorKind = ExecutorKind::Process;

    methods! {
        async fn environment(&Task, &TreeId) -> Result<String, Failure>;
        async fn base_image(BaseRequest<'_>) -> Result<ImageId, Failure>;
        async fn find_image(&ImageId, &str) -> Option<ImageId>;
        async fn save_image(&Sandbox, &ImageId, &str) -> Result<ImageId, Failure>;
        async fn start(SandboxRequest<'_>) -> Result<Sandbox, Failure>;
        async fn discard(Sandbox);
        async fn trouble() -> Option<Failure>;
        async fn clean_up();
    }
}

impl Lab for Outside {
    async fn launch(
        &mut self,
        _: &TreeId,
        _: Phase,
        _: u32,
    ) -> Result<Result<Observed, Failure>, Error> {
        match self.0 {}
    }

    async fn reject(&mut self, _: &TreeId, _: &Failure) -> Result<(), Error> {
        match self.0 {}
    }

    async fn settle(&mut self, _: &TreeId, _: Status, _: Option<&Failure>) -> Result<(), Error> {
        match self.0 {}
    }
}

impl Listener for Outside {
    fn on(&self, _: Event<'_>) {}
}

impl Base for Outside {
    fn file(&self, _: &Path) -> Option<File> {
        None
    }
}

/// `Sync`, as an observer has to be, but not `Send`.
struct Shared(Infallible, PhantomData<MutexGuard<'static, ()>>);

impl Observer for Shared {
    fn observe(&self, _: &Snapshot, _: usize, _: Option<Event<'_>>) {}
}

fn an_observer_is_sync(observer: &impl Observer) -> &impl Sync {
    observer
}

fn a_closure_is_a_sink(closure: impl FnMut(&str, Fields) -> Result<(), String>) -> impl Sink {
    closure
}

fn a_sink_is_a_closure(sink: impl Sink) -> impl FnMut(&str, Fields) -> Result<(), String> {
    sink
}

// The provided methods.

async fn executor_overlay_image(
    this: &impl Executor,
    base: &ImageId,
    from: &ImageId,
    changes: &Changes,
    key: &str,
) -> Option<ImageId> {
    Executor::overlay_image(this, base, from, changes, key).await
}

async fn lab_back_off(this: &mut impl Lab, failure: &Failure, attempt: u32) {
    Lab::back_off(this, failure, attempt).await
}

// The traits that can be used through `dyn`.

const _: Option<&dyn Base> = None;
const _: Option<&dyn Listener> = None;
const _: Option<&dyn Observer> = None;
const _: Option<&dyn Sink> = None;
