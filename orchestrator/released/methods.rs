//! The released names of methods that have since been renamed.

use crate::analysis::schedule::Conclusion;
use crate::foundation::error::Result;
use crate::foundation::outcome::{Cause, Failure};
use crate::host::executor::Executor;
use crate::host::executor::docker::Client;
use crate::host::slot::Slot;
use crate::run::evaluate::PreparedSitting;

impl Cause {
    #[doc(hidden)]
    pub fn is_the_hosts(self) -> bool {
        self.is_host_fault()
    }
}

impl Client {
    #[doc(hidden)]
    pub async fn trouble(&self) -> Option<Failure> {
        self.host_fault().await
    }
}

impl<E: Executor> PreparedSitting<'_, E> {
    #[doc(hidden)]
    pub async fn sit(self, slot: Slot) -> Result<Conclusion> {
        self.measure(slot).await
    }
}
