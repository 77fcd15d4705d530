//! Fetches a source's branches, tags and single commits, and reports the progress.

use git2::{
    ConfigLevel, FetchOptions, FetchPrune, ProxyOptions, Remote, RemoteCallbacks, Repository,
};

use super::cache::SOURCE_HEAD;
use super::{Repo, is_full_hash};
use crate::foundation::activity::{Activity, Progress};

/// Fetches every branch and tag, and then those `revisions` that are still lacking.
pub fn update(repo: &Repo, source: &str, revisions: &[&str]) -> Result<(), git2::Error> {
    let activity = Activity::begin(&format!("mirroring {source}"));
    tracing::info!("fetching {source} into {}", repo.git.path().display());

    let head = format!("+HEAD:{SOURCE_HEAD}");
    let refspecs = [
        "+refs/heads/*:refs/heads/*",
        "+refs/tags/*:refs/tags/*",
        &head,
    ];
    fetch(&repo.git, source, &refspecs, &activity)?;
    repo.git.reference_symbolic("HEAD", SOURCE_HEAD, true, "")?;

    // Many hosts also serve a commit that no branch leads to, if asked for it by its hash.
    for revision in revisions {
        if !is_full_hash(revision) || repo.has_pinned(revision) {
            continue;
        }
        let refspec = format!("+{revision}:refs/evalk/commits/{revision}");
        // Whoever asks for the commit later reports it as unknown.
        if let Err(error) = fetch(&repo.git, source, &[&refspec], &activity) {
            tracing::info!("cannot fetch {revision} by its hash: {}", error.message());
        }
    }
    Ok(())
}

fn fetch(
    git: &Repository,
    source: &str,
    refspecs: &[&str],
    activity: &Activity,
) -> Result<(), git2::Error> {
    if source.starts_with('/') {
        // This says what is wrong with a folder, where a fetch says "unsupported URL protocol".
        Repository::open(source)?;
    }

    let mut callbacks = RemoteCallbacks::new();
    callbacks.transfer_progress(|transfer| {
        activity.set_progress(progress_of(&transfer));
        true
    });
    // Before it sends anything, the source may count and compress objects for minutes.
    callbacks.sideband_progress(|text| {
        let text = String::from_utf8_lossy(text);
        if let Some(line) = text.trim_end().rsplit(['\r', '\n']).next() {
            activity.set_detail(line);
        }
        true
    });

    let mut proxy = ProxyOptions::new();
    proxy.auto();
    let mut options = FetchOptions::new();
    options
        .remote_callbacks(callbacks)
        .proxy_options(proxy)
        .prune(FetchPrune::On);
    remote(git, source)?.fetch(refspecs, Some(&mut options), None)
}

/// The user's `insteadOf` rules hold, unless one leads to ssh, which evalk does not speak.
///
/// The longest rule wins, so one in the mirror for the whole address overrides the user's.
fn remote<'g>(git: &'g Repository, source: &str) -> Result<Remote<'g>, git2::Error> {
    let rule = format!("url.{source}.insteadOf");
    let mut settings = git.config()?.open_level(ConfigLevel::Local)?;
    // There may be none, or one from before the user's rules changed.
    let _ = settings.remove(&rule);

    let rewritten = git.remote_anonymous(source)?;
    if !is_ssh(&String::from_utf8_lossy(rewritten.url_bytes())) {
        return Ok(rewritten);
    }
    settings.set_str(&rule, source)?;
    git.remote_anonymous(source)
}

/// Besides `ssh://`, git takes the form `user@host:path`.
fn is_ssh(address: &str) -> bool {
    match address.split_once("://") {
        Some((scheme, _)) => scheme.contains("ssh"),
        None => !address.starts_with('/') && address.contains(':'),
    }
}

/// A fetch receives all objects first, and then resolves the deltas among them.
fn progress_of(transfer: &git2::Progress) -> Progress {
    if transfer.indexed_deltas() > 0 {
        return Progress::Items {
            done: transfer.indexed_deltas() as u64,
            total: transfer.total_deltas() as u64,
            unit: "deltas",
        };
    }
    Progress::Items {
        done: transfer.received_objects() as u64,
        total: transfer.total_objects() as u64,
        unit: "objects",
    }
}
