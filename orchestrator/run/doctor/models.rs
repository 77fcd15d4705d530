//! The checks that a task's models can be had from the Hub, and that there is a token if need be.

use std::fs::File;
use std::io;
use std::time::Duration;

use walkdir::WalkDir;

use super::Finding;
use crate::foundation::error::HubError;
use crate::foundation::home::Home;
use crate::input::assets;
use crate::input::hub::{self, Hub, Model};
use crate::input::task::Task;

const GATED_CHECK: &str = "gated model";
const HUB_TIMEOUT: Duration = Duration::from_secs(10);

/// A finding for the token, and then one for each model.
pub(super) async fn examine(home: &Home, task: &Task) -> Vec<Finding> {
    let hub = Hub::new(home);
    let mut findings = Vec::new();
    for id in &task.models {
        let access = match &hub {
            Ok(hub) => check_access(hub, id, task).await,
            Err(error) => Err(HubError::Other(error.to_string())),
        };
        findings.push(model(id, access));
        findings.extend(unreadable_copy(id));
    }

    findings.insert(0, token(&findings));
    findings
}

async fn check_access(hub: &Hub, id: &str, task: &Task) -> Result<(), HubError> {
    if hub.cached_model(id, assets::wanted(task)).is_some() {
        return Ok(());
    }
    match tokio::time::timeout(HUB_TIMEOUT, hub.check_access(id)).await {
        Ok(access) => access,
        Err(_) => Err(HubError::Unreachable("it does not answer".into())),
    }
}

/// A container can read whatever evalk can, but another user's umask may have closed a shared
/// cache.
fn unreadable_copy(id: &str) -> Option<Finding> {
    let folder = Model::at(&hub::model_cache(), id, "").folder;
    for entry in WalkDir::new(&folder) {
        let opened = entry
            .map_err(io::Error::from)
            .and_then(|entry| File::open(entry.path()));
        if opened.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
            let detail = format!("{id}: some of {} cannot be read", folder.display());
            let remedy =
                "have its owner run `chmod -R a+rX` on it, or set HF_HUB_CACHE to your own";
            return Some(Finding::missing("model", detail, remedy));
        }
    }
    None
}

fn model(id: &str, access: Result<(), HubError>) -> Finding {
    let Err(error) = access else {
        return Finding::ok("model", format!("{id} is cached or can be fetched"));
    };

    let accept_terms = format!(
        "accept its terms at https://huggingface.co/{id}, with the account that the token \
         belongs to"
    );
    if matches!(error, HubError::Denied(_)) {
        Finding::missing(GATED_CHECK, format!("{id}: {error}"), &accept_terms)
    } else if hub::is_known_to_be_gated(id) {
        let detail = format!("{id} is gated, and {error}");
        Finding::missing(GATED_CHECK, detail, &accept_terms)
    } else {
        let remedy = "check its name, the network and HF_ENDPOINT";
        Finding::missing("model", format!("{id}: {error}"), remedy)
    }
}

/// A token is needed only if one of the `models` was found to be gated.
fn token(models: &[Finding]) -> Finding {
    if hub::has_token() {
        Finding::ok("token", "a Hugging Face token is set")
    } else if models.iter().any(|model| model.check == GATED_CHECK) {
        let remedy = "set HF_TOKEN, or run `hf auth login`";
        Finding::missing("token", "no Hugging Face token is set", remedy)
    } else {
        Finding::ok("token", "none is set, and none is needed")
    }
}
