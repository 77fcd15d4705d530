use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A process that serves a test, and that has said in one line that it is ready.
pub struct Helper {
    child: Child,
    pub greeting: String,
}

impl Helper {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let greeting = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .expect("it starts")
            .unwrap();
        Self { child, greeting }
    }

    pub fn python(script: &str, argument: &std::path::Path) -> Self {
        Self::start(
            Command::new("python3")
                .arg(super::fixture(script))
                .arg(argument),
        )
    }

    /// For one that tidies up when its input closes.
    pub fn hang_up(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }

    pub fn stop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.stop();
    }
}
