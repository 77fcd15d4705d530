//! Turns the client's reports of a download or an upload into the progress of an [`Activity`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler, UploadEvent};

use super::listing::ListedFile;
use crate::foundation::activity::{Activity, Progress};

/// One activity that counts the bytes of one or more files, which may arrive at the same time.
#[derive(Clone)]
pub struct Download {
    pub activity: Activity,
    bytes: Arc<Mutex<ByteCount>>,
}

#[derive(Default)]
struct ByteCount {
    by_file: HashMap<String, u64>,
    /// The sum of `by_file`.
    done: u64,
    total: Option<u64>,
}

impl Download {
    /// For one file, whose size is unknown until the Hub answers. `name` is for the user.
    pub fn of_one_file(name: &str) -> Self {
        Self {
            activity: Activity::begin(&format!("downloading {name}")),
            bytes: Arc::default(),
        }
    }

    /// For files from a listing, which has their sizes.
    pub fn of_listed_files(name: &str, files: &[ListedFile]) -> Self {
        let download = Self::of_one_file(name);
        download.expect_bytes(files.iter().map(|file| file.size).sum());
        download
    }

    /// Records how much of a file is here. That falls if the file is started again.
    pub fn set_bytes_of(&self, path: &str, done: u64) {
        let mut bytes = self.lock();
        let before = bytes.by_file.insert(path.into(), done).unwrap_or(0);
        bytes.done = bytes.done - before + done;
        self.show(&bytes);
    }

    /// Returns once a whole `window` has passed in which no byte of any file arrived.
    pub async fn until_stalled(&self, window: Duration) {
        loop {
            let before = self.lock().done;
            tokio::time::sleep(window).await;
            if self.lock().done == before {
                return;
            }
        }
    }

    /// The first total stands, so that the size of one file does not replace that of a listing.
    fn expect_bytes(&self, total: u64) {
        let mut bytes = self.lock();
        // The client says 0 for a size that it does not know.
        if bytes.total.is_none() && total > 0 {
            bytes.total = Some(total);
        }
        self.show(&bytes);
    }

    fn show(&self, bytes: &ByteCount) {
        self.activity.set_progress(Progress::Bytes {
            done: bytes.done,
            total: bytes.total,
        });
    }

    fn lock(&self) -> MutexGuard<'_, ByteCount> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ProgressHandler for Download {
    fn on_progress(&self, event: &ProgressEvent) {
        match event {
            ProgressEvent::Download(DownloadEvent::Start { total_bytes, .. }) => {
                self.expect_bytes(*total_bytes);
            }
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                for file in files {
                    self.set_bytes_of(&file.filename, file.bytes_completed);
                }
            }
            _ => {}
        }
    }
}

/// The activity of one commit. The client counts only the bytes of large files as they go, because
/// it sends the small ones inside the commit.
#[derive(Clone)]
pub struct Upload {
    pub activity: Activity,
}

impl Upload {
    pub fn to(repo: &str) -> Self {
        Self {
            activity: Activity::begin(&format!("uploading to {repo}")),
        }
    }

    fn show(&self, done: u64, total: u64) {
        let total = Some(total);
        self.activity.set_progress(Progress::Bytes { done, total });
    }
}

impl ProgressHandler for Upload {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Upload(event) = event else {
            return;
        };
        match *event {
            UploadEvent::Start { total_bytes, .. } => self.show(0, total_bytes),
            UploadEvent::Progress {
                bytes_completed,
                total_bytes,
                ..
            } => self.show(bytes_completed, total_bytes),
            UploadEvent::Committing => self.activity.set_detail("committing"),
            UploadEvent::Complete => {}
        }
    }
}
