//! Tests the Hub's client, and what it tells of its work, against the stand-in
//! `tests/fixtures/hub.py`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fs;
use std::future::poll_fn;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use hf_hub::HFClient;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::model::download_once;
use super::progress::Download;
use super::{Hub, HubResult, Wanted};
use crate::foundation::activity::{Activity, ActivityState, Progress, under_way};
use crate::foundation::error::HubError;
use crate::foundation::event::{Event, Listener};

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/hub.py");

struct StandIn {
    hub: Hub,
    folder: TempDir,
    _server: Child,
}

impl StandIn {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let mut server = Command::new("python3")
            .arg(STAND_IN)
            .arg(folder.path())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let port = lines.next_line().await.unwrap().unwrap();

        let model_cache = folder.path().join("cache");
        let client = HFClient::builder()
            .endpoint(format!("http://127.0.0.1:{port}"))
            .token("hf_right")
            .cache_dir(&model_cache);
        let hub = Hub {
            client: client.build().unwrap(),
            folder: folder.path().into(),
            model_cache,
            is_offline: false,
        };
        Self {
            hub,
            folder,
            _server: server,
        }
    }

    fn add_file(&self, name: &str, size: usize) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, name.bytes().cycle().take(size).collect::<Vec<_>>()).unwrap();
    }
}

struct Deaf;

impl Listener for Deaf {
    fn on(&self, _: Event) {}
}

fn state_of(name: &str) -> Option<ActivityState> {
    under_way().into_iter().find(|state| state.name == name)
}

async fn until_shown(name: &str) {
    while state_of(name).is_none() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Does the work, and returns the named activity's progress at each moment when the work waited.
async fn watch<T>(name: &str, work: impl Future<Output = HubResult<T>>) -> Vec<Progress> {
    let mut work = pin!(work);
    let mut seen = Vec::new();
    let watched = poll_fn(|context| {
        seen.extend(state_of(name).and_then(|state| state.progress));
        work.as_mut().poll(context)
    });
    watched.await.unwrap();
    assert!(state_of(name).is_none(), "{name} has not ended");
    seen
}

fn bytes(done: u64, total: u64) -> Progress {
    let total = Some(total);
    Progress::Bytes { done, total }
}

#[tokio::test]
async fn a_data_set_counts_the_bytes_of_the_files_that_it_lacks() {
    let stand_in = StandIn::start().await;
    let name = "downloading the data set acme/rows";
    stand_in.add_file("datasets/acme/rows/README.md", 7);
    stand_in.add_file("datasets/acme/rows/a.parquet", 100);
    stand_in.add_file("datasets/acme/rows/b.parquet", 20);
    let seen = watch(name, stand_in.hub.parquet_files("acme/rows", &Deaf)).await;
    assert_eq!(seen[0], bytes(0, 120));

    stand_in.add_file("datasets/acme/rows/c.parquet", 3);
    let seen = watch(name, stand_in.hub.parquet_files("acme/rows", &Deaf)).await;
    assert_eq!(seen[0], bytes(0, 3));
}

#[tokio::test]
async fn a_model_counts_the_bytes_of_the_files_that_are_needed() {
    let stand_in = StandIn::start().await;
    // More files than are downloaded at once, so that the last one starts after another has ended.
    for shard in 0..5 {
        stand_in.add_file(&format!("models/acme/small/{shard}.safetensors"), 100);
    }
    stand_in.add_file("models/acme/small/pytorch_model.bin", 7);

    let fetch = stand_in.hub.fetch_model("acme/small", Wanted::Everything);
    let seen = watch("downloading the model acme/small", fetch).await;
    assert_eq!(seen[0], bytes(0, 500));
    assert_ne!(seen.last(), Some(&bytes(0, 500)));
}

#[tokio::test]
async fn a_single_file_learns_its_size_and_counts_once_if_it_is_started_again() {
    let stand_in = StandIn::start().await;
    stand_in.add_file("datasets/acme/sets/one.txt", 100_000);
    let hub = &stand_in.hub;
    let repo = hub.client.dataset("acme", "sets");
    let copy = stand_in.folder.path().join("copy");

    let download = Download::of_one_file("one file");
    for _ in 0..2 {
        hub.save(&repo, "one.txt", &copy, &download).await.unwrap();
        let state = state_of("downloading one file").unwrap();
        assert_eq!(state.progress, Some(bytes(100_000, 100_000)));
    }
}

#[tokio::test]
async fn a_commit_shows_how_much_it_has_to_upload() {
    let stand_in = StandIn::start().await;
    let opening = stand_in.hub.open_dataset("acme", "results", true);
    let remote = opening.await.unwrap();

    let files = BTreeMap::from([("a.txt", vec![b'a'; 30]), ("b.txt", vec![b'b'; 12])]);
    let commit = remote.commit(&files, &[], "Add two files");
    let seen = watch("uploading to acme/results", commit).await;
    assert_eq!(seen[0], bytes(0, 42));
}

#[tokio::test]
async fn only_a_rate_limit_is_waited_out() {
    let stand_in = StandIn::start().await;
    let activity = Activity::begin("asking too often");
    let rate_limit = || HubError::RateLimited(Some(Duration::from_millis(1)));
    let outage = || HubError::Unreachable("it is down".into());

    for (error, expected_tries) in [(rate_limit as fn() -> HubError, 13), (outage, 1)] {
        let tries = Cell::new(0);
        let request = || async {
            tries.set(tries.get() + 1);
            HubResult::<()>::Err(error())
        };
        stand_in.hub.send(&activity, request).await.unwrap_err();
        assert_eq!(tries.get(), expected_tries);
    }
}

#[tokio::test]
async fn the_wait_for_a_rate_limit_is_shown_while_it_lasts() {
    let stand_in = StandIn::start().await;
    let activity = Activity::begin("asking twice");
    let replies = RefCell::new(vec![Ok(()), Err(HubError::RateLimited(None))]);
    let request = || async { replies.borrow_mut().pop().unwrap() };
    let mut sending = pin!(stand_in.hub.send(&activity, request));

    let early = tokio::time::timeout(Duration::from_millis(1), &mut sending).await;
    assert!(early.is_err());
    assert_eq!(
        state_of("asking twice").unwrap().detail,
        "waiting 1 s for the Hub's rate limit"
    );

    sending.await.unwrap();
    assert_eq!(state_of("asking twice").unwrap().detail, "");
}

#[tokio::test]
async fn a_models_download_that_stands_still_is_given_up() {
    let stand_in = StandIn::start().await;
    stand_in.add_file("models/acme/stuck/model.safetensors", 100);
    stand_in.add_file("hold", 0);
    let repo = stand_in.hub.client.model("acme", "stuck");
    let files = stand_in.hub.list(&repo).await.unwrap();

    let download = Download::of_listed_files("a stuck model", &files);
    let result = download_once(&repo, &files[0], &download, Duration::from_millis(200)).await;
    assert_eq!(
        result.unwrap_err().to_string(),
        "the Hub cannot be reached: the download stands still"
    );
}

#[tokio::test]
async fn a_second_fetch_of_a_model_waits_for_the_first_and_downloads_nothing() {
    let stand_in = StandIn::start().await;
    stand_in.add_file("models/acme/shared/model.safetensors", 100);
    stand_in.add_file("hold", 0);
    let folder = stand_in.folder.path();
    let release = async {
        until_shown("waiting for another task to fetch the model acme/shared").await;
        fs::remove_file(folder.join("hold")).unwrap();
    };

    let first = Box::pin(stand_in.hub.fetch_model("acme/shared", Wanted::Everything));
    let second = Box::pin(stand_in.hub.fetch_model("acme/shared", Wanted::Everything));
    let release = tokio::time::timeout(Duration::from_secs(60), release);
    let (first, second, released) = tokio::join!(first, second, release);
    released.unwrap();
    assert_eq!(first.unwrap().folder, second.unwrap().folder);

    let requests = fs::read_to_string(folder.join("requests")).unwrap();
    assert_eq!(requests.matches("GET /acme/shared/resolve").count(), 1);
}

#[tokio::test]
async fn an_interrupted_download_is_not_taken_for_the_model_when_offline() {
    let mut stand_in = StandIn::start().await;
    stand_in.add_file("models/acme/half/config.json", 10);
    stand_in.add_file("models/acme/half/model.safetensors", 100);
    // This leaves the cache as a download does that is killed after its small files.
    let hub = &stand_in.hub;
    hub.fetch_model("acme/half", Wanted::AllButWeights)
        .await
        .unwrap();
    stand_in.add_file("hold", 0);
    tokio::select! {
        _ = hub.fetch_model("acme/half", Wanted::Everything) => panic!("it is held"),
        () = until_shown("downloading the model acme/half") => {}
    }

    stand_in.hub.is_offline = true;
    let result = stand_in
        .hub
        .fetch_model("acme/half", Wanted::Everything)
        .await;
    assert_eq!(
        result.unwrap_err().to_string(),
        "the Hub cannot be reached: HF_HUB_OFFLINE is set, \
         and the copy in the cache lacks model.safetensors"
    );
}

#[tokio::test]
async fn another_tools_copy_is_used_offline_once_it_has_every_shard() {
    let mut stand_in = StandIn::start().await;
    stand_in.hub.is_offline = true;
    let snapshot = "cache/models--acme--given/snapshots/c";
    stand_in.add_file("cache/models--acme--given/refs/main", 0);
    stand_in.add_file(&format!("{snapshot}/1.safetensors"), 10);
    let folder = stand_in.folder.path();
    fs::write(folder.join("cache/models--acme--given/refs/main"), "c").unwrap();
    let index = r#"{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}"#;
    fs::write(
        folder.join(snapshot).join("model.safetensors.index.json"),
        index,
    )
    .unwrap();

    let hub = &stand_in.hub;
    let error = hub
        .fetch_model("acme/given", Wanted::Everything)
        .await
        .unwrap_err();
    assert!(
        error.to_string().ends_with("lacks 2.safetensors"),
        "{error}"
    );
    hub.fetch_model("acme/given", Wanted::AllButWeights)
        .await
        .unwrap();

    stand_in.add_file(&format!("{snapshot}/2.safetensors"), 10);
    let model = hub
        .fetch_model("acme/given", Wanted::Everything)
        .await
        .unwrap();
    assert_eq!(model.revision, "c");
}
