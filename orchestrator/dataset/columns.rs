//! The columns of the data set's two tables. Their names, order and types are fixed: add only at the end.

use Type::*;

/// A name, a type, and a line for the data set's card.
pub type Column = (&'static str, Type, &'static str);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A name, whose surrounding spaces mean nothing.
    Text,
    /// Text that is kept to the character.
    Exact,
    /// One of a few known words.
    Word,
    /// Written as text.
    Time,
    Count,
    Number,
    Truth,
    /// Of texts.
    List,
}

impl Type {
    /// As the `datasets` package calls it.
    pub fn dtype(self) -> &'static str {
        match self {
            Text | Exact | Word | Time => "string",
            Count => "int64",
            Number => "float64",
            Truth => "bool",
            List => "list of string",
        }
    }
}

/// The fields of [`crate::report::Row`].
#[rustfmt::skip]
pub const RESULTS: &[Column] = &[
    ("item_id", Text, "The patch source's own name for the task"),
    ("sample_index", Count, "The sample's number among its agent's, from 0"),
    ("agent_name", Text, "The agent that wrote the patch"),
    ("model_name", Text, "The model that the agent used"),
    ("human_commit", Text, "The human's optimising commit"),
    ("parent_commit", Text, "The commit that the patch applies to"),
    ("benchmark_mode", Word, "`serving`, `standalone` or `prefix_caching`"),
    ("perf_command", Exact, "The primary workload's command"),
    ("llm_model", Text, "The model that the engine served"),
    ("status", Word, "`success`, `benchmark_failed`, `patch_failed`, `empty_patch` or `infra_error`"),
    ("error", Exact, "Why it failed, in one line"),
    ("benchmark_type", Word, "`serving`, `latency`, `throughput` or `prefix_caching`"),
    ("duration_s", Number, "The length of all its launches, in seconds"),
    ("ttft_mean_ms", Number, "Mean time to first token"),
    ("ttft_median_ms", Number, "Median time to first token"),
    ("ttft_p99_ms", Number, "99th percentile of time to first token"),
    ("tpot_mean_ms", Number, "Mean time per output token"),
    ("tpot_median_ms", Number, "Median time per output token"),
    ("tpot_p99_ms", Number, "99th percentile of time per output token"),
    ("itl_mean_ms", Number, "Mean inter-token latency"),
    ("itl_median_ms", Number, "Median inter-token latency"),
    ("itl_p99_ms", Number, "99th percentile of inter-token latency"),
    ("request_throughput_req_s", Number, "Requests a second"),
    ("output_token_throughput_tok_s", Number, "Output tokens a second"),
    ("total_token_throughput_tok_s", Number, "Input and output tokens a second"),
    ("latency_avg_ms", Number, "Mean end-to-end latency"),
    ("latency_p50_ms", Number, "Median end-to-end latency"),
    ("latency_p99_ms", Number, "99th percentile of end-to-end latency"),
    ("throughput_tok_s", Number, "The decode rate, where a tool gives one apart from the whole run's"),
    ("elapsed_time_s", Number, "The time that the benchmark measured over"),
    ("input_throughput_tok_s", Number, "Input tokens a second"),
    ("timestamp", Time, "When the sample was settled, in UTC"),
    ("task_id", Text, "The task's own id"),
    ("cause", Word, "The kind of failure"),
    ("verdict", Word, "`pass`, `fail` or `inconclusive`; null if it was not judged"),
    ("reason", Word, "Why it has that verdict"),
    ("speedup", Number, "Over the parent; above 1 is better"),
    ("speedup_low", Number, "The lower end of the speedup's interval"),
    ("speedup_high", Number, "The upper end"),
    ("vs_human", Word, "ISO-Bench's label: `beats`, `similar`, `worse` or `failed`"),
    ("launches", Count, "Its timed launches"),
    ("flags", List, "What a reader should know, such as `repaired` or `unchecked`"),
    ("reach", Word, "Whether the workloads ran the changed code: `reached`, `not_reached` or `unknown`"),
    ("reached_functions", List, "The changed functions that ran"),
    ("speedup_over_human", Number, "Its speed as a share of the human's"),
    ("metric", Word, "The metric that the verdict rests on"),
    ("parent_value", Number, "The parent's median on it, in the same sitting"),
    ("human_value", Number, "The human's"),
    ("human_speedup", Number, "The human's speedup over the parent"),
    ("human_speedup_low", Number, "The lower end of its interval"),
    ("human_speedup_high", Number, "The upper end"),
    ("human_reach", Word, "`reach`, for the human's change"),
    ("task_can_judge", Truth, "Whether the human's commit is correct and shown to be faster"),
    ("repairs", List, "What had to be mended before the patch applied"),
    ("patch_sha256", Text, "Of the patch as it was given"),
    ("tree", Text, "The git tree that was measured"),
    ("image", Text, "The image that it ran in"),
    ("server_command", Exact, "The command of the server, if there was one"),
    ("model_revisions", List, "Each fetched model, with its revision"),
    ("executor", Word, "`docker` or `process`"),
    ("cpu", Text, "The host's processor"),
    ("gpu", Text, "The model of GPU"),
    ("gpu_count", Count, "How many a launch had"),
    ("gpu_driver", Text, "The driver's version"),
    ("run_id", Count, "The sitting that it was measured in"),
    ("evalk_version", Text, "The release that measured it"),
    ("gpu_power_w", Number, "The mean power of the GPUs while the primary workload measured"),
    ("tokens_per_joule", Number, "Output tokens a second over that power"),
    ("file_overlap", Number, "The files that both it and the human change, over those that either does"),
    ("function_overlap", Number, "The same for Python functions"),
    ("target", Word, "Model-labelled: whether it aims at the human's bottleneck"),
    ("approach", Word, "Model-labelled: how it goes about that"),
    ("labelled_by", Text, "The model that gave those labels"),
    ("quadrant", Text, "ISO-Bench's quadrant, from `target` and `vs_human`"),
];

#[rustfmt::skip]
pub const LAUNCHES: &[Column] = &[
    ("launch_id", Text, "Unique across all hosts"),
    ("task_id", Text, "The task's own id"),
    ("run_id", Count, "The sitting, as in the results"),
    ("arm", Word, "`parent`, `human` or `sample`"),
    ("tree", Text, "The git tree, as in the results"),
    ("phase", Word, "`build`, `untimed`, `timed` or `control`"),
    ("block", Count, "For a timed launch: its block, from 1"),
    ("started_at", Time, "In UTC"),
    ("duration_s", Number, "In seconds"),
    ("cause", Word, "The kind of failure"),
    ("error", Exact, "Why it failed, in one line"),
    ("metric", Word, "The primary workload's metric"),
    ("value", Number, "That metric in the workload's first round"),
    ("gpu", Text, "The model of GPU"),
    ("gpu_driver", Text, "The driver's version"),
    ("gpu_utilisation_percent_avg", Number, "The mean GPU utilisation"),
    ("gpu_utilisation_percent_max", Number, "Its maximum"),
    ("gpu_memory_mib_avg", Number, "The mean GPU memory in use"),
    ("gpu_memory_mib_max", Number, "Its maximum"),
    ("gpu_power_w_avg", Number, "The mean GPU power"),
    ("gpu_power_w_max", Number, "Its maximum"),
    ("gpu_temperature_c_avg", Number, "The mean GPU temperature"),
    ("gpu_temperature_c_max", Number, "Its maximum"),
    ("gpu_sm_clock_mhz_avg", Number, "The mean SM clock"),
    ("gpu_sm_clock_mhz_max", Number, "Its maximum"),
    ("cpu_pressure_percent_avg", Number, "The mean share of the time that a process waited for a core"),
    ("cpu_pressure_percent_max", Number, "Its maximum"),
    ("gpu_throttle_reasons", List, "As NVML names them"),
];
