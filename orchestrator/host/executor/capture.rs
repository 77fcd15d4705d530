//! Holds a job's output in bounded memory.

use std::collections::VecDeque;

use crate::foundation::text::MIB;

/// A job's output, byte for byte. If it was too long, `omitted` bytes were cut from its middle.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Captured {
    pub bytes: Vec<u8>,
    pub omitted: u64,
}

/// Keeps `KEPT` bytes from the start of an output, and as many from its end.
#[derive(Clone, Default)]
pub struct Capture<const KEPT: usize = { 8 * MIB }> {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl<const KEPT: usize> Capture<KEPT> {
    pub fn push(&mut self, bytes: &[u8]) {
        let room_in_head = KEPT - self.head.len();
        let (head, tail) = bytes.split_at(bytes.len().min(room_in_head));
        self.head.extend(head);
        self.tail.extend(tail);

        let excess = self.tail.len().saturating_sub(KEPT);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    /// Returns the output so far, and starts afresh.
    pub fn take(&mut self) -> Captured {
        let Self {
            mut head,
            mut tail,
            omitted,
        } = std::mem::take(self);
        if omitted > 0 {
            head.extend(format!("\n[evalk: {omitted} bytes omitted]\n").bytes());
        }
        head.extend(&*tail.make_contiguous());
        Captured {
            bytes: head,
            omitted,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_start_and_its_end() {
        let mut capture = <Capture>::default();
        capture.push(b"start");
        (0..20).for_each(|_| capture.push(&vec![b'x'; MIB]));
        capture.push(b"end");
        let captured = capture.take();
        assert!(captured.bytes.starts_with(b"startx") && captured.bytes.ends_with(b"xend"));
        assert_eq!(captured.omitted, 4 * MIB as u64 + 8);

        capture.push(b"a\r\xff");
        assert_eq!(
            capture.take(),
            Captured {
                bytes: b"a\r\xff".into(),
                omitted: 0
            }
        );
    }
}
