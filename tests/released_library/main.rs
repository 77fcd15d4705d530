//! Uses every public item of the library as released in commit fa9e0f9, with its exact types.
//!
//! A program written against that release has to keep compiling, and none of the released types is
//! `#[non_exhaustive]`, so a new field or variant breaks such a program just as a removed function does. These files
//! stand in for all such programs. **What they pin never changes.** If one stops compiling, put the library back
//! and offer the new thing beside the old: a new function, a new type, a provided method.
//!
//! A plain function is pinned by its pointer type, and an async or generic one by a wrapper with the released
//! signature. A `_` stands for a type with no public path, which `unnamed.rs` pins.

#![allow(dead_code, reason = "these items are here to be compiled, not called")]
#![allow(
    clippy::extra_unused_lifetimes,
    clippy::needless_lifetimes,
    clippy::too_many_arguments,
    clippy::type_complexity,
    reason = "signatures are spelled out as they were released"
)]

use std::convert::Infallible;
use std::marker::PhantomData;
use std::rc::Rc;

use evalk::metric::{Kind, Metric};
use evalk::outcome::Cause;
use evalk::task::Task;
use sqlx::sqlite::{Sqlite, SqliteRow};

/// A place has exactly this type. An ordinary `let` would accept whatever coerces to it.
macro_rules! exactly {
    ($place:expr, $type:ty) => {
        let found = $crate::type_of(&mut $place);
        let _: std::marker::PhantomData<*mut $type> = found;
    };
}

/// Each struct has these fields and no others, so a program can build it and take it apart.
///
/// rustc reports a new field here as "pattern requires `..` due to inaccessible fields", even a public one.
macro_rules! fields {
    ($($struct:ty { $($field:tt: $type:ty),+ $(,)? })+) => {$(
        const _: () = {
            type Pinned<'a> = $struct;
            fn check<'a>(value: &mut Pinned<'a>) {
                let Pinned { $($field: _),+ } = value;
                $(exactly!(value.$field, $type);)+
            }
        };
    )+};
}

/// Each struct has these public fields. It was released with private ones too, so it may gain more.
macro_rules! public_fields {
    ($($struct:ty { $($field:tt: $type:ty),+ $(,)? })+) => {$(
        const _: () = {
            fn check<'a>(value: &mut $struct) {
                $(exactly!(value.$field, $type);)+
            }
        };
    )+};
}

/// Each enum has these variants and no others. The fields of a tuple variant are named `a`, `b` and so on.
macro_rules! variants {
    ($($enum:ty {$(
        $variant:ident $(($($item:ident: $item_type:ty),+))? $({ $($field:ident: $type:ty),+ $(,)? })?
    ),+ $(,)?})+) => {$(
        const _: () = {
            type Pinned<'a> = $enum;
            fn check<'a>(value: &mut Pinned<'a>) {
                match value {$(
                    Pinned::$variant $(($($item),+))? $({ $($field),+ })? => {
                        $($(exactly!(*$item, $item_type);)+)?
                        $($(exactly!(*$field, $type);)+)?
                    }
                )+}
            }
        };
    )+};
}

/// Each type implements these traits.
macro_rules! implements {
    ($($type:ty: $($trait:path),+;)+) => {$(
        const _: () = {
            const fn check<T>() where $(T: $trait),+ {}
            check::<$type>();
        };
    )+};
}

mod datasets;
mod machines;
mod measuring;
mod patches;
mod reports;
mod storage;
mod studies;
mod tasks;
mod traits;
mod unnamed;
mod verdicts;

fn type_of<T>(_: &mut T) -> PhantomData<*mut T> {
    PhantomData
}

/// Marks a future that was released as `Send`, which a program may therefore spawn.
fn send<F: Future + Send>(future: F) -> F {
    future
}

/// Another program's type. It is neither `Send` nor `Sync`, so a trait that starts to ask for either is caught.
struct Outside(Infallible, PhantomData<Rc<()>>);

trait SqlValue:
    sqlx::Type<Sqlite> + for<'q> sqlx::Encode<'q, Sqlite> + for<'r> sqlx::Decode<'r, Sqlite>
{
}
impl<T: sqlx::Type<Sqlite> + for<'q> sqlx::Encode<'q, Sqlite> + for<'r> sqlx::Decode<'r, Sqlite>>
    SqlValue for T
{
}

trait SqlRow: for<'r> sqlx::FromRow<'r, SqliteRow> {}
impl<T: for<'r> sqlx::FromRow<'r, SqliteRow>> SqlRow for T {}

#[test]
fn an_outside_program_reads_a_task_and_its_benchmark_log() {
    let source = r#"
        id = "tiny"
        repo = "../tiny-engine"
        parent_commit = "main~1"
        human_commit = "main"
        gpus = 0
        protected = ["bench/**"]

        [[workload]]
        name = "main"
        kind = "latency"
        command = "python3 bench/latency.py"
        metric = "latency_avg_ms"
    "#;
    let task: Task = source.parse().unwrap();
    assert_eq!((task.id.as_str(), task.gpus), ("tiny", 0));
    assert!(task.protects("bench/latency.py".as_ref()));
    assert!(!task.protects("engine/model.py".as_ref()));

    let workload = task.primary();
    assert_eq!(
        (workload.kind, workload.metric()),
        (Kind::Latency, Metric::LatencyAvgMs)
    );

    let parsed = workload.parse(b"Warming up...\nAvg latency: 0.25 seconds\n");
    assert_eq!(parsed.failure, None);
    assert_eq!(parsed.reading.metrics[&Metric::LatencyAvgMs], 250.0);

    let cut_short = workload.parse(b"Warming up...\n");
    assert_eq!(
        cut_short.failure.map(|failure| failure.cause),
        Some(Cause::NoMetrics)
    );
}
