//! Formats evalk's tracing events, masks them, and hands them to the log and the screen.

use std::io::{self, Write};

use tracing::{Level, Metadata};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;

use super::{append_to_log, is_verbose, masked, screen};

/// The target of events that `--verbose` leaves out, because the screen gets them in another form.
pub const FILE_ONLY: &str = "evalk::file_only";

pub fn install() {
    // Dependencies log a great deal, and some of it, such as HTTP headers, is secret.
    let own_events = Targets::new().with_target("evalk", Level::DEBUG);
    let format = fmt::layer()
        .with_ansi(false)
        .with_target(false)
        .with_writer(Router);
    let subscriber = tracing_subscriber::registry().with(own_events).with(format);
    // This fails only in a program that embeds evalk and has its own subscriber, which then stays.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

/// Chooses where each event goes.
struct Router;

enum Destination {
    Log,
    LogAndScreen,
}

impl MakeWriter<'_> for Router {
    type Writer = Destination;

    fn make_writer(&self) -> Destination {
        Destination::Log
    }

    fn make_writer_for(&self, event: &Metadata) -> Destination {
        if is_verbose() && event.target() != FILE_ONLY {
            Destination::LogAndScreen
        } else {
            Destination::Log
        }
    }
}

impl Write for Destination {
    /// The formatter passes each event whole, so no secret is split between two calls.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let entry = masked(text.trim_end()).replace(controls_the_terminal, " ");

        append_to_log(&entry);
        if matches!(self, Self::LogAndScreen) {
            screen::print(&entry);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn controls_the_terminal(character: char) -> bool {
    character.is_control() && character != '\n'
}
