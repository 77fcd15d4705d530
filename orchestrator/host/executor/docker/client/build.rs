//! Builds an image from a Dockerfile.

use std::collections::HashMap;
use std::fs::File;

use bollard::errors::Error as DockerError;
use bollard::query_parameters::BuildImageOptions;
use futures_util::TryStreamExt;
use tokio_util::io::ReaderStream;

use super::{Client, describe, settings};
use crate::foundation::activity::Progress;
use crate::foundation::outcome::{Cause, Failure};
use crate::foundation::text::MIB;
use crate::host::executor::ImageId;
use crate::host::executor::build_log::BuildOutput;
use crate::host::slot::Cores;

pub struct ImageBuild<'a> {
    pub name: &'a str,
    /// A tar file, with the Dockerfile in it.
    pub context: File,
    pub args: HashMap<String, String>,
    pub cores: &'a Cores,
    /// As for `docker build --network`.
    pub network: Option<&'a str>,
}

impl Client {
    pub(crate) async fn build_image(
        &self,
        build: ImageBuild<'_>,
        output: &mut BuildOutput,
    ) -> Result<ImageId, Failure> {
        let name = build.name;
        if let Err(error) = self.run_build(build, output).await {
            let engines_message = describe(&error);
            let failure = explain(output, &engines_message);
            output.push(format!("{engines_message}\n").as_bytes());
            return Err(failure);
        }
        self.find_image(name)
            .await
            .ok_or_else(|| did_not_build("the engine broke off"))
    }

    async fn run_build(
        &self,
        build: ImageBuild<'_>,
        output: &mut BuildOutput,
    ) -> Result<(), DockerError> {
        let mut args = settings::build_proxies();
        args.extend(build.args);
        let mut options = BuildImageOptions {
            t: Some(build.name.into()),
            buildargs: Some(args),
            networkmode: build.network.map(String::from),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        if self.engine.can_confine {
            options.cpusetcpus = Some(build.cores.to_string());
        }
        let context = ReaderStream::with_capacity(tokio::fs::File::from_std(build.context), MIB);

        let body = bollard::body_try_stream(context);
        let mut reports = self.docker.build_image(options, None, Some(body));
        while let Some(report) = reports.try_next().await? {
            let text = report.stream.unwrap_or_default();
            if let Some(progress) = steps_done(&text) {
                output.activity.set_progress(progress);
            }
            output.push(text.as_bytes());
        }
        Ok(())
    }
}

/// Reads the line with which the engine begins a step, such as `Step 2/5 : RUN make`.
fn steps_done(line: &str) -> Option<Progress> {
    let (fraction, _instruction) = line.strip_prefix("Step ")?.split_once(" : ")?;
    let (current, total) = fraction.split_once('/')?;
    Some(Progress::Items {
        done: current.parse::<u64>().ok()?.saturating_sub(1),
        total: total.parse().ok()?,
        unit: "steps",
    })
}

fn explain(output: &BuildOutput, engines_message: &str) -> Failure {
    if let Some(failure) = output.wrong_image() {
        return failure;
    }
    // The engine's message repeats the whole command. It goes last, where a long error is cut.
    did_not_build(&format!("{} ({engines_message})", output.complaint()))
}

fn did_not_build(why: &str) -> Failure {
    Failure::new(
        Cause::ImageUnavailable,
        format!("the base image did not build: {why}"),
    )
}
