//! Every module and name that the first release offered, and the working item behind each.
//!
//! This list is all that other programs can see, so `pub` elsewhere in evalk offers nothing new.

pub use super::{dataset, report};

pub mod arm {
    pub use crate::trees::arm::{Patched, apply_changes, apply_patch};
}

pub mod demo {
    pub use crate::input::demo::{ATTENTION, Demo, MINNOW, Source, unpack};
}

pub mod doctor {
    pub use crate::released::methods::examine;
    pub use crate::run::doctor::{Finding, Health};
}

pub mod draft {
    pub use crate::input::draft::task;
}

pub mod error {
    pub use crate::foundation::error::{Error, HubError, Result, root_cause};
}

pub mod evaluate {
    pub use crate::run::evaluate::{
        Evaluation, Fate, Plan, PlannedSample, PreparedSitting as Ready,
        Prerequisites as Provisions, Preview, Settings, measure_side_by_side as sit_side_by_side,
        resolve,
    };
}

pub mod event {
    pub use crate::foundation::event::{Event, Listener};
}

pub mod executor {
    pub use crate::host::executor::{
        BaseRequest, Captured, ExecutorKind, Finished, ImageId, Notice, Runner, Sandbox,
        SandboxRequest, install_runner,
    };
    pub use crate::released::executor::Executor;

    pub mod docker {
        pub use crate::host::executor::docker::{
            Client, Engine, Family, ImageCache as Shelf, abandoned_containers,
        };
        pub use crate::released::executor::DockerExecutor;
    }

    pub mod process {
        pub use crate::released::executor::ProcessExecutor;
    }

    pub mod protocol {
        pub use crate::host::executor::protocol::{
            Ending, FileCopy, JobKind, Reply, Request, split_prefixed,
        };
    }
}

pub mod gc {
    pub use crate::host::gc::{Collected, DiskLimits, collect};
}

pub mod git {
    pub use crate::trees::git::{
        Commit, Network, Repo, Snapshot, TreeId, WriteError, commit_all, is_full_hash, is_remote,
        mirror,
    };
}

pub mod home {
    pub use crate::foundation::home::{Folder, Home};
}

pub mod hub {
    pub use crate::input::hub::{
        DATASET_SCHEME, Hub, Model, Remote, Wanted, has_token, is_known_to_be_gated, model_cache,
        split_dataset,
    };
}

pub mod import {
    pub use crate::results::import::Import;
}

pub mod label {
    pub use crate::results::label::{Endpoint, Labelled, Labeller};
}

pub mod mask {
    pub use crate::results::mask::Mask;
}

pub mod metric {
    pub use crate::foundation::metric::{Kind, Metric, Metrics};
}

pub mod observation {
    pub use crate::foundation::phase::Phase;
    pub use crate::storage::observation::{Launch, Role, Step};
}

pub mod outcome {
    pub use crate::foundation::outcome::{Cause, Failure, Flag, Status};
}

pub mod overlap {
    pub use crate::trees::overlap::{Footprint, Overlap};
}

pub mod owner {
    pub use crate::host::instance::{Instance as Owner, InstanceScan as Census};
}

pub mod parse {
    pub use crate::analysis::parse::{
        Count, Expected, Limits, Lines, Parsed, Reading, Requests, diagnose, last_words, parse,
    };
}

pub mod patch {
    pub use crate::trees::patch::{
        Applied, Base, Changes, File, MODE_EXECUTABLE, MODE_FILE, MODE_SYMLINK, Refusal, Repair,
        Repairs, SIZE_LIMIT, apply,
    };
}

pub mod reach {
    pub use crate::trees::reach::{Reach, Target, Targets, Trace};
}

pub mod reparse {
    pub use crate::results::reparse::{Reparsed, all};
}

pub mod samples {
    pub use crate::input::samples::{Agent, AgentFilter, Record, Sample, Selection, load, select};
}

pub mod schedule {
    pub use crate::analysis::schedule::{Conclusion, Observed, Scheduler};
    pub use crate::released::schedule::{Lab, launch_patiently};
}

pub mod slot {
    pub use crate::host::slot::{
        Cores, Gpu, Gpus, Hardware, Layout, Monitor, Pool, Requirements as Need, Slot,
        SlotLease as Place, SlotOptions as Split, Spread, Telemetry,
    };
}

pub mod slurm {
    pub use crate::released::sweep::Assignment;
    pub use crate::run::slurm::{Cluster, JOB_COMMAND, Job, JobDir as Desk, Options};
}

pub mod store {
    pub use crate::storage::{
        ImportKind, LaunchId, LaunchRecord, NewRun, NewSample, ResultKey as Setup, RunId, Store,
        StoredImport, StoredLabel, StoredLaunch, StoredRound, StoredRun, StoredSample, StoredStep,
        StudyPlace, Unfinished,
    };
}

pub mod study {
    pub use crate::results::study::{
        Cell, FailedRequest, Goals, Round, SMALL_TAIL, Setting, Studies, Study, Summary,
    };
    pub use crate::run::design::{Arm, Design};

    pub mod probe {
        pub use crate::results::study::probe::{Probe, Request, read};
    }

    pub mod reference {
        pub use crate::results::study::reference::{MARK, Reference, read, write};
    }
}

pub mod sweep {
    pub use crate::released::sweep::{Sweep, Terms};
    pub use crate::run::sweep::{
        Forecast, Observer, Snapshot, Stage, TaskOutcome as Done, TaskProgress,
        TaskRequest as Order, running,
    };
}

pub mod tabular {
    pub use crate::input::tabular::{Column, Fields, Record, Sink, Type, collect, normalised};

    pub mod csv {
        pub use crate::input::tabular::csv::{Table, write};
    }

    pub mod json {
        pub use crate::input::tabular::json::{each_object, mended, read};
    }

    pub mod parquet {
        pub use crate::input::tabular::parquet::{MAGIC, is_parquet, read};
    }
}

pub mod task {
    pub use crate::input::task::{
        BUILT_IN_DOCKERFILES, Build, Builtin, Case, Check, Data, Image, PROBE_PATH, PathSet,
        Published, Server, Task, Variant, WorkloadEntry as Workload, from_source,
        is_native_or_build_file, load,
    };

    pub mod catalogue {
        pub use crate::input::task::catalogue::{
            AUDIT_CAVEAT, Audit, Measurable, PATCHES, Reaches, all, find, looks_like_path,
        };
        pub use crate::released::methods::find_all;
    }
}

pub mod text {
    pub use crate::foundation::text::{
        BYTE_ORDER_MARK, MIB, Pattern, decode, from_toml, line_at, nearest, one_line, read,
        read_bytes, read_raw, read_unicode, scalars_as_text, suggest,
    };
}

pub mod verdict {
    pub use crate::analysis::verdict::{
        Answer, Approach, Evidence, Judge, Judgement, MIN_LAUNCHES, Next, Quadrant, Reason, Round,
        Rule, Sitting, Speedup, Target, Validation, Verdict, VsHuman, median,
    };
}
