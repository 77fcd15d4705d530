//! Reads from the store what a sample's line opens to: its diff, its launches and its last logs.

use serde::Serialize;

use crate::analysis::parse::Lines;
use crate::foundation::error::Result;
use crate::foundation::metric::Metric;
use crate::foundation::phase::Phase;
use crate::results::mask::Mask;
use crate::results::report::Row;
use crate::results::report::table::{figure, or_nothing};
use crate::storage::observation::Role;
use crate::storage::{LaunchId, LaunchRecord, RunId, Store};

/// All the diffs share this many bytes, so that the page stays quick to open.
const ALL_DIFFS_BYTES: usize = 12 << 20;
/// Each diff gets this many, however many samples there are.
const LEAST_DIFF_BYTES: usize = 2000;
/// A diff is masked this far past its limit, so that a secret across the limit is seen whole.
const MASKED_PAST_LIMIT_BYTES: usize = 1000;
/// The end of the masked text may hold part of a secret, so this much of it is never shown.
const UNSAFE_END_BYTES: usize = 500;

/// A launch's last two logs are those of its last round and of the server that went with it.
const LOGS_SHOWN: usize = 2;
const LOG_LINES: usize = 15;
/// How much of a log's end is read, which is enough for those lines.
const LOG_BYTES: u32 = 3000;

/// All of it is empty for an imported row.
#[derive(Default, Serialize)]
pub struct Details {
    diff: String,
    /// The rows of a table.
    launches: Vec<Vec<String>>,
    /// The last lines of the last launch's logs.
    logs: Vec<(Role, String)>,
}

pub struct DetailsReader<'a> {
    store: &'a Store,
    mask: &'a Mask,
    /// The most bytes of one diff that are shown.
    diff_limit: usize,
    /// The run whose launches were read last. The samples of one run mostly come together.
    cached_run: Option<RunId>,
    cached_launches: Vec<LaunchRecord>,
}

impl<'a> DetailsReader<'a> {
    /// `sample_count` is the number of samples on the whole page.
    pub fn new(store: &'a Store, mask: &'a Mask, sample_count: usize) -> Self {
        let even_share = ALL_DIFFS_BYTES / sample_count.max(1);
        Self {
            store,
            mask,
            diff_limit: even_share.max(LEAST_DIFF_BYTES),
            cached_run: None,
            cached_launches: Vec::new(),
        }
    }

    pub async fn read(&mut self, row: &Row) -> Result<Details> {
        let mut details = Details::default();
        if row.is_local
            && let Some(run) = row.run_id
            && let Some(patch) = &row.patch_sha256
        {
            details.diff = self.diff(patch).await?;

            self.cache_launches(run).await?;
            let launches = self.launches_of(row);
            for record in &launches {
                let line = launch_line(record, row.references.metric);
                details.launches.push(line);
            }
            if let Some(last) = launches.last() {
                details.logs = self.logs(last.launch.id).await?;
            }
        }
        Ok(details)
    }

    /// The diff is masked before it is cut, because a part of a secret no longer looks like one.
    async fn diff(&self, patch_sha256: &str) -> Result<String> {
        let patch = self.store.blob(patch_sha256).await?;
        let masked_length = patch.len().min(self.diff_limit + MASKED_PAST_LIMIT_BYTES);
        let mut text = String::from_utf8_lossy(&patch[..masked_length]).into_owned();
        self.mask.text(&mut text);

        if patch.len() > self.diff_limit {
            let safe_length = text.len().saturating_sub(UNSAFE_END_BYTES);
            text.truncate(text.floor_char_boundary(self.diff_limit.min(safe_length)));
            text += &format!("\n[cut here; the patch has {} bytes]", patch.len());
        }
        Ok(text)
    }

    async fn cache_launches(&mut self, run: RunId) -> Result<()> {
        if self.cached_run != Some(run) {
            self.cached_launches = self.store.launch_records(run).await?;
            self.cached_run = Some(run);
        }
        Ok(())
    }

    /// Those of the cached launches that ran the row's arm.
    fn launches_of(&self, row: &Row) -> Vec<&LaunchRecord> {
        // An empty patch has the parent's tree, but the parent's launches are not its own.
        if row.is_empty_patch() {
            return Vec::new();
        }
        self.cached_launches
            .iter()
            .filter(|record| Some(&record.launch.tree) == row.tree.as_ref())
            .collect()
    }

    async fn logs(&self, launch: LaunchId) -> Result<Vec<(Role, String)>> {
        let tails = self.store.log_tails(launch, LOG_BYTES).await?;
        let skipped = tails.len().saturating_sub(LOGS_SHOWN);
        let shown = tails.into_iter().skip(skipped);
        Ok(shown
            .map(|(role, tail)| (role, last_lines(&tail)))
            .collect())
    }
}

/// The launch's phase, its duration, its value of `metric`, and the cause if it failed.
fn launch_line(record: &LaunchRecord, metric: Option<Metric>) -> Vec<String> {
    let launch = &record.launch;
    let phase = if launch.phase == Phase::Timed {
        format!("timed, block {}", launch.block)
    } else {
        launch.phase.to_string()
    };
    let value = match (&record.reading, metric) {
        (Some(reading), Some(metric)) => reading.metrics.get(&metric).copied(),
        _ => None,
    };
    vec![
        phase,
        format!("{:.1} s", launch.duration_s),
        figure(value),
        or_nothing(launch.cause),
    ]
}

fn last_lines(log_tail: &[u8]) -> String {
    let plain = Lines::new(log_tail);
    let mut lines = plain.text().lines();

    // If the log was cut, its first line may start in the middle of a secret.
    let was_cut = log_tail.len() == LOG_BYTES as usize;
    if was_cut {
        lines.next();
    }

    let lines: Vec<_> = lines.map(after_last_carriage_return).collect();
    let skipped = lines.len().saturating_sub(LOG_LINES);
    lines[skipped..].join("\n")
}

/// A progress bar redraws its line after each carriage return, and only the last drawing matters.
fn after_last_carriage_return(line: &str) -> &str {
    match line.rsplit_once('\r') {
        Some((_, last)) => last,
        None => line,
    }
}
