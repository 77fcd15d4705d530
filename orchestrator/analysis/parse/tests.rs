//! Tests of the parser, on made-up output in each tool's format.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::foundation::metric::Kind::*;
use crate::foundation::metric::Metric::*;

const BANNER: &str = "============ Serving Benchmark Result ============\n";

fn table(rows: &[(&str, &str)]) -> String {
    let mut table = BANNER.to_owned();
    for (label, value) in rows {
        let label = format!("{label}:");
        table += &format!("{label:<40} {value:<10}\n");
    }
    table
}

fn healthy(requests: &str, tokens: &str) -> String {
    table(&[
        ("Successful requests", requests),
        ("Total generated tokens", tokens),
        ("Mean TTFT (ms)", "12.50"),
    ])
}

#[track_caller]
fn assert_reads(kind: Kind, log: &str, metrics: &[(Metric, f64)]) {
    let parsed = parse(kind, log.as_bytes(), &Expected::default());
    assert_eq!(
        (parsed.failure, parsed.reading.metrics),
        (None, metrics.iter().copied().collect())
    );
}

fn failure(kind: Kind, command: &str, log: &str) -> Option<Failure> {
    let parsed = parse(kind, log.as_bytes(), &Expected::from_command(kind, command));
    assert!(parsed.failure.is_none() || parsed.reading.metrics.is_empty());
    parsed.failure
}

fn cause(kind: Kind, command: &str, log: &str) -> Option<Cause> {
    failure(kind, command, log).map(|failure| failure.cause)
}

#[test]
fn labels_are_compared_whole() {
    let log = table(&[
        ("Output token throughput (tok/s)", "100.25"),
        ("Peak output token throughput (tok/s)", "999.00"),
        ("Total Token throughput (tok/s)", "300.00"),
        ("Request goodput (req/s)", "9.00"),
        ("Last generation throughput (tok/s)", "9.00"),
        ("P99 TTFT (ms)", "40.00"),
        ("P99.9 TTFT (ms)", "99.00"),
        ("Mean E2EL (ms)", "70.00"),
        ("Mean E2EL incl. Client Queue (ms)", "99.00"),
        ("P99 probe E2EL (ms)", "99.00"),
        ("Median E2E Latency (ms)", "nan"),
    ]) + "INFO 01-02 03:04:05 [loggers.py:1] Avg prompt throughput: 5.0 tokens/s, \
          Avg generation throughput: 6.0 tokens/s";
    let expected = [
        (OutputTokenThroughputTokS, 100.25),
        (TotalTokenThroughputTokS, 300.0),
        (TtftP99Ms, 40.0),
        (LatencyAvgMs, 70.0),
    ];
    assert_reads(Serving, &log, &expected);
}

#[test]
fn the_earliest_serving_formats_are_read() {
    let log = "Total time: 20.5 s\nThroughput: 4.00 requests/s\n\
               Average latency: 1.1 s\nAverage latency per token: 0.2 s\n";
    assert_reads(
        Serving,
        log,
        &[
            (ElapsedTimeS, 20.5),
            (RequestThroughputReqS, 4.0),
            (LatencyAvgMs, 1100.0),
        ],
    );
    let log =
        "Successful requests: 5\nInput token throughput: 8.5 tokens/s\nMedian TPOT: 3.25 ms\n";
    assert_reads(
        Serving,
        log,
        &[(InputThroughputTokS, 8.5), (TpotMedianMs, 3.25)],
    );
}

#[test]
fn any_tag_may_stand_before_a_line() {
    for tag in [
        "\x1b[1;36m(VllmWorkerProcess pid=7)\x1b[0;0m ",
        "[rank0]: ",
        "[1,0]<stdout>:",
        "bench-1  | ",
        "2026-01-02T03:04:05.678Z ",
        "> ",
        "\r100%|██| 3/3 [00:01<00:00,  2.5it/s]",
    ] {
        assert_reads(
            Latency,
            &format!("{tag}Avg latency: 2.5e-02 seconds\r\n"),
            &[(LatencyAvgMs, 25.0)],
        );
    }
}

#[test]
fn a_later_result_replaces_an_earlier_one_whole() {
    let first = table(&[("Mean TTFT (ms)", "1.00"), ("Mean TPOT (ms)", "2.00")]);
    assert_reads(
        Serving,
        &(first + &table(&[("Mean TTFT (ms)", "3.00")])),
        &[(TtftMeanMs, 3.0)],
    );
    let log = "Avg latency: 1 seconds\n99% percentile latency: 2 seconds\nAvg latency: 3 seconds\n";
    assert_reads(Latency, log, &[(LatencyAvgMs, 3000.0)]);
    assert_eq!(
        parse(Latency, log.as_bytes(), &Expected::default())
            .reading
            .results,
        2
    );
}

#[test]
fn a_warm_up_is_never_a_result() {
    let round = |seconds| {
        format!(
            "Prefill. latency: {seconds} s, throughput:  10.00 token/s\n\
             Decode 0. Batch size: 1, latency: 0.9 s, throughput: 9.00 token/s\n\
             Decode.  median latency: 0.02 s, median throughput:  50.00 token/s\n"
        )
    };
    let warm_up = format!("Warmup ...\n{}", round(0.7));
    let expected = [
        (TtftMeanMs, 35.08),
        (InputThroughputTokS, 10.0),
        (ItlMedianMs, 20.0),
        (ThroughputTokS, 50.0),
    ];
    assert_reads(
        Latency,
        &format!("{warm_up}Benchmark ...\n{}", round(0.03508)),
        &expected,
    );
    assert_eq!(
        cause(
            Latency,
            "",
            &format!("{warm_up}Benchmark ...\nskipping (9, 9, 9)")
        ),
        Some(Cause::NoMetrics)
    );
    assert_eq!(
        cause(PrefixCaching, "", "------warm up------\ncost time 4.0\n"),
        Some(Cause::NoMetrics)
    );
    let log = "======== Warmup Begin ========\nlatency: 9.00 s\n======== Warmup End   ========\n\
               latency: 2.00 s\noutput throughput: 8.00 tok/s\n\
               last generation throughput: 7.00 tok/s";
    assert_reads(
        Latency,
        log,
        &[(LatencyAvgMs, 2000.0), (OutputTokenThroughputTokS, 8.0)],
    );
}

#[test]
fn throughput_comes_from_the_result_and_not_the_bar() {
    let bar = "Processed prompts: 100%|█| 2/2 [00:01<00:00, 2it/s, \
               est. speed input: 1.00 toks/s, output: 2.00 toks/s]\n";
    let log = format!("{bar}Throughput: 2.00 requests/s, 60.50 tokens/s");
    assert_reads(
        Throughput,
        &log,
        &[
            (RequestThroughputReqS, 2.0),
            (TotalTokenThroughputTokS, 60.5),
        ],
    );
    let log =
        format!("{bar}Throughput: 2.00 requests/s, 60.50 total tokens/s, 9.00 output tokens/s");
    let expected = [
        (RequestThroughputReqS, 2.0),
        (TotalTokenThroughputTokS, 60.5),
        (OutputTokenThroughputTokS, 9.0),
    ];
    assert_reads(Throughput, &log, &expected);
}

/// One redraw of vLLM's progress bar.
fn bar(percent: u32, input_rate: u32) -> String {
    format!(
        "\rProcessed prompts: {percent:3}%|█| \
         [00:01, est. speed input: {input_rate}.00 toks/s, output: 2.00 toks/s]"
    )
}

#[test]
fn prefix_caching_takes_only_the_measured_rounds_finished_bar() {
    let warm = "\n------warm up------\n";
    let start = "\ncost time 1.0\n------start generating------\n";
    let end = "\ncost time 3.5\n";
    let warm_bars = bar(0, 0) + &bar(100, 11);
    let bars = bar(0, 0) + &bar(50, 22);
    let all = [
        (ElapsedTimeS, 3.5),
        (InputThroughputTokS, 33.0),
        (ThroughputTokS, 2.0),
    ];
    let finished = bar(100, 33);
    assert_reads(
        PrefixCaching,
        &format!("{warm}{warm_bars}{start}{bars}{finished}{end}"),
        &all,
    );
    assert_reads(
        PrefixCaching,
        &format!("{warm_bars}{bars}{finished}{warm}{start}{end}"),
        &all,
    );
    for unfinished in [
        String::new(),
        bars.clone(),
        bars + "\rProcessed prompts: 100%|█| [00:01, est. speed input: 3",
    ] {
        assert_reads(
            PrefixCaching,
            &format!("{warm}{warm_bars}{start}{unfinished}{end}"),
            &all[..1],
        );
    }
}

#[test]
fn the_tools_own_files_are_read() {
    let lines = "{\"completed\": 1, \"mean_ttft_ms\": 1}\n\
                 {\"request_rate\": Infinity, \"tag\": \"NaN\", \"completed\": 4, \
                 \"mean_ttft_ms\": NaN, \"mean_tpot_ms\": 7.5}\n";
    assert_reads(Serving, lines, &[(TpotMeanMs, 7.5)]);
    assert_reads(
        Serving,
        r#"{"completed": 2, "request_inthroughput": 3.0}"#,
        &[(RequestThroughputReqS, 3.0)],
    );
    let pretty =
        "{\n  \"avg_latency\": 0.5,\n  \"percentiles\": {\n    \"50\": 0.25, \"99\": 0.75\n  }\n}";
    assert_reads(
        Latency,
        pretty,
        &[
            (LatencyAvgMs, 500.0),
            (LatencyP50Ms, 250.0),
            (LatencyP99Ms, 750.0),
        ],
    );
    let file = r#"{"elapsed_time": 2.0, "requests_per_second": 4.0, "tokens_per_second": 80.0}"#;
    assert_reads(
        Throughput,
        file,
        &[
            (ElapsedTimeS, 2.0),
            (RequestThroughputReqS, 4.0),
            (TotalTokenThroughputTokS, 80.0),
        ],
    );
    let both =
        healthy("1", "1") + r#"{"completed": 1, "mean_ttft_ms": 12.499, "mean_tpot_ms": 7.5}"#;
    assert_reads(Serving, &both, &[(TtftMeanMs, 12.5), (TpotMeanMs, 7.5)]);

    assert_eq!(
        cause(
            Serving,
            "",
            r#"{"num_prompts": 8, "completed": 7, "mean_ttft_ms": 1}"#
        ),
        Some(Cause::RequestsFailed)
    );
    assert_eq!(cause(Serving, "", &lines[..60]), Some(Cause::NoMetrics));
    assert_eq!(
        cause(Serving, "", r#"{"level": "info", "duration": 3}"#),
        Some(Cause::NoMetrics)
    );
}

#[test]
fn lost_work_fails_and_quotes_its_line() {
    let fixed = "vllm bench serve --num-prompts 8 --random-output-len 16 --ignore-eos";
    for (command, log, error) in [
        (
            "",
            healthy("0", "0"),
            "no request succeeded: `Successful requests: 0`",
        ),
        (
            "",
            healthy("8", "0"),
            "no token was generated: `Total generated tokens: 0`",
        ),
        (
            "",
            healthy("8", "9") + "Failed requests: 1",
            "1 of the requests failed: `Failed requests: 1`",
        ),
        (
            fixed,
            healthy("7", "128"),
            "only 7 of 8 requests succeeded: `Successful requests: 7`",
        ),
        (
            fixed,
            healthy("8", "125"),
            "only 125 of 128 tokens were generated: `Total generated tokens: 125`",
        ),
    ] {
        assert_eq!(
            failure(Serving, command, &log),
            Some(Failure::new(Cause::RequestsFailed, error))
        );
    }
    assert_eq!(failure(Serving, fixed, &healthy("8", "126")), None);
}

#[test]
fn tokens_are_due_only_where_the_command_fixes_them() {
    for (kind, command, due) in [
        (Serving, "--random-output-len 10", None),
        (Serving, "--random_output 10 --ignore-eos", Some(20)),
        (
            Serving,
            "--random-output-len 10 --ignore-eos --random-range-ratio 0.5",
            None,
        ),
        (
            Serving,
            "benchmark_serving.py --random-output-len 10 --ignore-eos --random-range-ratio 0",
            None,
        ),
        (
            Serving,
            "vllm bench serve --random-output-len 10 --ignore-eos --random-range-ratio 0",
            Some(20),
        ),
        (
            Serving,
            "--dataset-name sharegpt --random-output-len 10 --ignore-eos",
            None,
        ),
        (
            Serving,
            "-m sglang.bench_serving --sharegpt-output-len 10",
            Some(20),
        ),
        (
            Serving,
            "-m sglang.bench_serving --dataset-name random --random-output-len 10",
            None,
        ),
        (
            Serving,
            "-m sglang.bench_serving --dataset-name random --random-output 10 \
             --random-range-ratio 1",
            Some(20),
        ),
        (Throughput, "--output-len 10", Some(20)),
        (Throughput, "--output-len 10 --random-range-ratio 0.5", None),
        (Throughput, "--output-len 10 --random-output-len 4", Some(8)),
    ] {
        assert_eq!(
            Expected::from_command(kind, &format!("{command} --num-prompts 2")).tokens,
            due,
            "{command}"
        );
    }
}

#[test]
fn the_primary_metric_must_be_above_zero_and_others_need_not() {
    let log = table(&[
        ("Mean TTFT (ms)", "0.00"),
        ("Mean TPOT (ms)", "nan"),
        ("Mean ITL (ms)", "2.00"),
    ]);
    let with = |metric| {
        parse(
            Serving,
            log.as_bytes(),
            &Expected {
                metric: Some(metric),
                ..Expected::default()
            },
        )
    };
    assert_eq!(
        with(TtftMeanMs).failure.unwrap().error,
        "the result gives ttft_mean_ms as 0"
    );
    assert_eq!(
        with(TpotMeanMs).failure.unwrap().error,
        "the result has no tpot_mean_ms, only ttft_mean_ms, itl_mean_ms"
    );
    assert_eq!(with(ItlMeanMs).failure, None);
    let zeros = table(&[
        ("Benchmark duration (s)", "5.00"),
        ("Request throughput (req/s)", "0.00"),
    ]);
    assert_eq!(cause(Serving, "", &zeros), Some(Cause::NoMetrics));
    assert_eq!(
        cause(Serving, "", &table(&[("Mean TTFT (ms)", "1,234.50")])),
        Some(Cause::NoMetrics)
    );
}

#[test]
fn the_deepest_cause_is_named() {
    let oom =
        "(EngineCore pid=3) ERROR 01-02 [core.py:9] torch.OutOfMemoryError: CUDA out of memory.\n";
    let dead =
        "ERROR [a.py:1] KeyError: 'layer'\nERROR [b.py:2] vllm.EngineDeadError: See above.\n";
    let lost = healthy("0", "0");
    for (log, cause, error) in [
        (
            format!("{dead}{oom}{lost}"),
            Cause::Oom,
            "torch.OutOfMemoryError: CUDA out of memory.",
        ),
        (
            format!("{lost}{dead}"),
            Cause::ServerCrashed,
            "KeyError: 'layer'",
        ),
        (
            "    raise SyntaxError(x)\nValueError: a\nTypeError: b".into(),
            Cause::Crashed,
            "TypeError: b",
        ),
        (
            "IndentationError: unexpected indent".into(),
            Cause::SyntaxError,
            "IndentationError: unexpected indent",
        ),
        (
            "sh: 1: vllm: not found".into(),
            Cause::MissingModule,
            "sh: 1: vllm: not found",
        ),
        (
            "b.py: error: argument --n: bad".into(),
            Cause::BadArguments,
            "b.py: error: argument --n: bad",
        ),
        (
            "403 Client Error for https://huggingface.co/a/b".into(),
            Cause::GatedModel,
            "Error for https://huggingface.co/a/b",
        ),
        (
            "OSError: No space left on device".into(),
            Cause::DiskFull,
            "OSError: No space left on device",
        ),
        (
            "one\ntwo\n".into(),
            Cause::NoMetrics,
            "the output holds no serving result; its last line is `two`",
        ),
    ] {
        let found = failure(Serving, "", &log).unwrap();
        assert!(
            found.cause == cause && found.error.ends_with(error),
            "{found:?}"
        );
    }
}

#[test]
fn alarming_words_do_not_fail_a_good_run() {
    let before = "INFO If you are running out of memory, lower it.\n\
                  WARNING ImportError: no flash_attn\n\
                  WARNING 01-02 [t.py:3] OutOfMemoryError while tuning; \
                  trying the next config\n\
                  E0302 tuner.py:21] OutOfMemoryError: this tile is too large\n\
                  ERROR vllm.EngineDeadError: the first try died, and was started again\n";
    let log = format!(
        "{before}{}Failed requests: 0\nvllm.EngineDeadError: shutting down\n",
        healthy("2", "9")
    );
    assert_reads(Serving, &log, &[(TtftMeanMs, 12.5)]);
}

#[test]
fn text_with_no_newline_before_a_result_does_not_hide_it() {
    for before in ["loading", "Using The Fast Path... "] {
        let log = format!("{before}Avg latency: 0.5 seconds\n");
        assert_reads(Latency, &log, &[(LatencyAvgMs, 500.0)]);
    }
}

#[test]
fn a_breakdown_after_the_table_is_not_a_later_result() {
    for heading in ["=== Steady-State Metrics ===", "--- Turn 2 (4 samples) ---"] {
        let log = format!("{}{heading}\nMean TTFT (ms): 1.00\n", healthy("2", "9"));
        assert_reads(Serving, &log, &[(TtftMeanMs, 12.5)]);
    }
}

#[test]
fn replies_without_text_are_lost_requests() {
    let recount = |tokens| format!("Total generated tokens (retokenized): {tokens}\n");
    let log = |tokens| healthy("2", "9") + &recount(tokens);
    assert_eq!(cause(Serving, "", &log(0)), Some(Cause::RequestsFailed));
    assert_eq!(cause(Serving, "", &log(8)), None);
}

#[test]
fn options_that_change_the_work_are_read() {
    for (options, requests, tokens) in [
        ("--random-output-len 4", Some(10), Some(40)),
        ("--random-output-len 4 --output-len 2", Some(10), Some(20)),
        ("--random-batch-size 4", Some(3), None),
        ("--dataset-name custom --no-oversample", None, None),
        ("--dataset-name timed_trace", None, None),
        ("--multi-turn", None, None),
        (
            "--dataset-name random-mm --random-output-len 4",
            Some(10),
            Some(40),
        ),
        (
            "--dataset-name spec_bench --spec-bench-output-len 3",
            Some(10),
            Some(30),
        ),
        (
            "--dataset-name custom_image --custom-output-len 3",
            Some(10),
            Some(30),
        ),
        (
            r#"--random-output-len 4 --extra-body '{"max_tokens": 1}'"#,
            Some(10),
            None,
        ),
    ] {
        let command = format!("vllm bench serve --num-prompts 10 --ignore-eos {options}");
        let expected = Expected::from_command(Serving, &command);
        assert_eq!(
            (expected.requests, expected.tokens),
            (requests, tokens),
            "{options}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_output_never_panics_or_gives_a_wild_figure(
        splices in prop::collection::vec((0..200usize, "[-0-9.e\r\n{}:\"naif█]{0,6}"), 0..6),
    ) {
        let other_formats = "Avg latency: 1e2 seconds\ncost time 3\n{\"completed\": 3}";
        let mut log = (healthy("8", "128") + other_formats).into_bytes();
        for (at, text) in splices {
            let at = at.min(log.len());
            log.splice(at..at, text.bytes());
        }
        for kind in [Serving, Latency, Throughput, PrefixCaching] {
            let metrics = parse(kind, &log, &Expected::default()).reading.metrics;
            prop_assert!(metrics.values().all(|value| value.is_finite() && *value >= 0.0));
        }
    }
}
