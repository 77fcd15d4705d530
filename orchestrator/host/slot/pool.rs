//! Hands slots to tasks, and keeps two evalk processes off one GPU.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::{Gpu, Layout, Requirements, Slot};

/// Nothing tells evalk when another process gives up a GPU.
const POLL: Duration = Duration::from_millis(250);
/// One task is built ahead for this many slots: a build takes minutes, and a sitting hours.
const SLOTS_FOR_EACH_AHEAD: usize = 4;

pub struct Pool<'l> {
    layout: &'l Layout,
    state: Mutex<State>,
    changed: Notify,
}

struct State {
    taken: Vec<bool>,
    /// For each task that is being built ahead, how many slots it will want.
    ahead: Vec<usize>,
}

/// Where a task is: on the spare cores until it has a slot, and then on that slot until this is dropped.
pub struct SlotLease<'p> {
    pool: &'p Pool<'p>,
    need: &'p Requirements,
    claim: Option<Claim>,
}

struct Claim {
    positions: Vec<usize>,
    slot: Slot,
    _locks: Vec<UnixDatagram>,
}

impl<'l> Pool<'l> {
    pub fn new(layout: &'l Layout) -> Self {
        let state = State {
            taken: vec![false; layout.slots.len()],
            ahead: Vec::new(),
        };
        Self {
            layout,
            state: Mutex::new(state),
            changed: Notify::new(),
        }
    }

    /// How many tasks can be under way at once.
    pub fn capacity(&self) -> usize {
        self.layout.slots.len() + self.room_ahead()
    }

    /// Waits for a slot that no task ahead is being built for, or else for room on the spare cores.
    pub async fn admit<'p>(&'p self, need: &'p Requirements) -> SlotLease<'p> {
        let attempt = |state: &mut State| {
            let free = state.taken.iter().filter(|taken| !**taken).count();
            let is_unwanted = free >= need.slots() + state.ahead.iter().sum::<usize>();
            match is_unwanted.then(|| self.claim(state, need)).flatten() {
                None if state.ahead.len() < self.room_ahead() => state.ahead.push(need.slots()),
                claim => return claim.map(Some),
            }
            Some(None)
        };
        SlotLease {
            pool: self,
            need,
            claim: self.until(attempt).await,
        }
    }

    fn room_ahead(&self) -> usize {
        if self.layout.spare.0.is_empty() {
            0
        } else {
            self.layout.slots.len().div_ceil(SLOTS_FOR_EACH_AHEAD)
        }
    }

    fn claim(&self, state: &mut State, need: &Requirements) -> Option<Claim> {
        let (mut positions, mut slot, mut locks) = (Vec::new(), Slot::default(), Vec::new());
        let free = self
            .layout
            .slots
            .iter()
            .enumerate()
            .filter(|(at, slot)| !state.taken[*at] && need.is_met_by(slot));
        for (at, part) in free {
            if let Some(gpu) = part.gpus.first().filter(|_| !need.hardware.gpus.is_empty()) {
                let Some(lock) = lock(gpu) else { continue };
                locks.push(lock);
                slot.gpus.push(gpu.clone());
            }
            positions.push(at);
            slot.cores.0.extend(&part.cores.0);
            slot.memory += part.memory;
            if positions.len() == need.slots() {
                positions.iter().for_each(|at| state.taken[*at] = true);
                return Some(Claim {
                    positions,
                    slot,
                    _locks: locks,
                });
            }
        }
        None
    }

    async fn until<T>(&self, attempt: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            if let Some(found) = attempt(&mut self.state()) {
                return found;
            }
            let _ = tokio::time::timeout(POLL, changed).await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SlotLease<'_> {
    /// The positions in the layout of the slots that are held.
    pub fn positions(&self) -> &[usize] {
        self.claim.as_ref().map_or(&[], |claim| &claim.positions)
    }

    /// Where to fetch, patch and build: on the spare cores, and on the slot's if it is held already.
    pub fn workshop(&self) -> Slot {
        let (layout, held) = (
            self.pool.layout,
            self.claim.as_ref().map(|claim| &claim.slot),
        );
        let cores = layout
            .spare
            .0
            .iter()
            .chain(held.iter().flat_map(|slot| &slot.cores.0))
            .copied()
            .collect();
        Slot {
            gpus: Vec::new(),
            cores,
            memory: held.unwrap_or(&layout.slots[0]).memory,
        }
    }

    /// Waits for a slot, unless one is held already.
    pub async fn slot(&mut self) -> Slot {
        let Self { pool, need, .. } = *self;
        if let Some(claim) = &self.claim {
            return claim.slot.clone();
        }
        let claim = pool
            .until(|state| {
                pool.claim(state, need)
                    .inspect(|_| leave_ahead(state, need))
            })
            .await;
        pool.changed.notify_waiters();
        self.claim.insert(claim).slot.clone()
    }
}

impl Drop for SlotLease<'_> {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        match self.claim.take() {
            Some(claim) => claim
                .positions
                .iter()
                .for_each(|at| state.taken[*at] = false),
            None => leave_ahead(&mut state, self.need),
        }
        self.pool.changed.notify_waiters();
    }
}

fn leave_ahead(state: &mut State, need: &Requirements) {
    state
        .ahead
        .extract_if(.., |slots| *slots == need.slots())
        .next();
}

/// A name in the abstract socket namespace is shared by all users and homes, and is freed however its holder ends.
fn lock(gpu: &Gpu) -> Option<UnixDatagram> {
    let name = format!("evalk/gpu/{}", crate::foundation::digest::key(&gpu.uuid));
    UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()
}
