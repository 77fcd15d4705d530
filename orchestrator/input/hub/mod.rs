//! The only code that talks to the Hugging Face Hub.
//!
//! [`Hub`] wraps the hf-hub client. It fetches models ([`model`]) and data sets ([`dataset`]), and
//! publishes results ([`upload`]). They all send their requests through [`request`], and
//! count their bytes through [`progress`].

mod dataset;
mod environment;
mod listing;
mod model;
mod model_cache;
mod progress;
mod request;
#[cfg(test)]
mod tests;
mod upload;

use std::path::PathBuf;

use hf_hub::HFClient;

pub(crate) use self::dataset::Dataset;
pub use self::dataset::{DATASET_SCHEME, split_dataset};
pub use self::environment::{has_token, model_cache};
pub(crate) use self::environment::{private_paths, tokens};
pub(crate) use self::listing::ListedFile;
pub use self::model::{Wanted, is_known_to_be_gated};
pub use self::model_cache::Model;
pub use self::upload::Remote;
use crate::foundation::error::HubError;
use crate::foundation::home::{Folder, Home};

/// How often the client repeats a failed request by itself, within a few seconds.
const CLIENT_RETRIES: usize = 3;

type HubResult<T> = Result<T, HubError>;

pub struct Hub {
    client: HFClient,
    /// Where evalk keeps its copies of data sets, and its lists of what it has downloaded.
    folder: PathBuf,
    model_cache: PathBuf,
    is_offline: bool,
}

impl Hub {
    /// Takes the endpoint, the token and the model cache from where the Hub's own tools do.
    pub fn new(home: &Home) -> HubResult<Self> {
        let folder = home
            .folder(Folder::Hub)
            .map_err(|error| HubError::Other(error.to_string()))?;

        let mut builder = HFClient::builder().retry_max_attempts(CLIENT_RETRIES);
        if let Some(token) = tokens().next() {
            builder = builder.token(token);
        }
        Ok(Self {
            client: builder.build()?,
            folder,
            model_cache: model_cache(),
            is_offline: environment::is_offline(),
        })
    }
}
