//! The schedule of one block, and its barriers.

use super::spaces::Tracked;
use super::thread::{State, Surroundings, Thread};
use super::{Launch, Machine, coordinates, volume, warp};
use crate::error::{Error, Fault, Outcome, fault};
use crate::ptx::{Collective, CollectiveKind, SHARED_SHIFT};

/// A turn lasts a random number of operations up to this.
const MAX_TURN: u64 = 256;
/// Rounds for which `activemask` waits for the rest of a warp to catch up.
const PATIENCE: u64 = 64;
const BARRIERS: usize = 16;

pub struct Block {
    surroundings: Surroundings,
    threads: Vec<Thread>,
    ready: Vec<usize>,
    waiting: usize,
    rounds: u64,
    instructions: u64,
}

/// The number of the barrier at which a thread waits.
fn barrier(thread: &Thread) -> Option<u64> {
    if let State::Waiting(Collective::Barrier { id, .. }) = thread.state { Some(thread.get(id)) } else { None }
}

fn is_live(thread: &Thread) -> bool {
    !matches!(thread.state, State::Exited)
}

impl Block {
    pub fn new(launch: &Launch) -> Self {
        let module = &launch.kernel.module;
        let variable = |(index, slot): (usize, &crate::ptx::Slot)| Tracked {
            start: ((index + 1) << SHARED_SHIFT) + slot.offset,
            ..Tracked::default()
        };
        let mut shared: Vec<Tracked> = module.shared.iter().enumerate().map(variable).collect();
        for &index in &module.functions[launch.kernel.function].shared {
            shared[index].resize(if index == 0 { launch.dynamic_shared as usize } else { module.shared[index].size });
        }
        let threads = (0..volume(launch.block)).map(|index| Thread::new(launch, index)).collect();
        let surroundings = Surroundings { index: 0, coordinates: [0; 3], shared };
        Block { surroundings, threads, ready: Vec::new(), waiting: 0, rounds: 0, instructions: 0 }
    }

    pub fn start(&mut self, launch: &Launch, index: u64) {
        (self.surroundings.index, self.surroundings.coordinates) = (index, coordinates(index, launch.grid));
        self.surroundings.shared.iter_mut().for_each(|variable| variable.written.fill(false));
        let kernel = &launch.kernel.module.functions[launch.kernel.function];
        self.threads.iter_mut().for_each(|thread| thread.start(kernel));
        self.ready.extend(0..self.threads.len());
        (self.rounds, self.instructions) = (0, 0);
    }

    fn position(&self, launch: &Launch, thread: usize) -> String {
        let (module, thread) = (&launch.kernel.module, &self.threads[thread]);
        format!("thread {:?} at {}", thread.coordinates, module.quote(module.lines[thread.next.max(1) - 1]))
    }

    fn locate(&self, launch: &Launch, thread: usize, mut fault: Box<Fault>) -> Box<Fault> {
        let (kernel, block) =
            (&launch.kernel.module.functions[launch.kernel.function].name, self.surroundings.coordinates);
        fault.text += &format!("; in kernel {kernel}, block {block:?}, {}", self.position(launch, thread));
        fault
    }

    fn fail(&self, launch: &Launch, thread: usize, error: Error, text: String) -> Outcome {
        fault(error, text).map_err(|fault| self.locate(launch, thread, fault))
    }

    /// Gives every ready thread a turn, and returns whether any thread is still alive.
    pub fn round(&mut self, machine: &mut Machine) -> Outcome<bool> {
        let (launch, before, mut stopped) = (machine.launch, machine.instructions, false);
        for turn in (0..self.ready.len()).rev() {
            self.ready.swap(turn, machine.random.below(turn as u64 + 1) as usize);
            let (index, budget) = (self.ready[turn], 1 + machine.random.below(MAX_TURN));
            let ran = self.threads[index].run(machine, &mut self.surroundings, budget);
            ran.map_err(|fault| self.locate(launch, index, fault))?;
            if !matches!(self.threads[index].state, State::Ready) {
                self.ready.swap_remove(turn);
                self.waiting += usize::from(is_live(&self.threads[index]));
                stopped = true;
            }
        }
        (self.rounds, self.instructions) = (self.rounds + 1, self.instructions + machine.instructions - before);
        let impatient = self.rounds.is_multiple_of(PATIENCE);
        if self.waiting > 0 && (stopped || impatient) {
            self.release(launch, impatient)?;
        }
        if let Some(&thread) = self.ready.first().filter(|_| self.instructions > machine.step_limit) {
            self.fail(launch, thread, Error::LaunchTimeout, "the block does not end".into())?;
        }
        Ok(!self.ready.is_empty())
    }

    /// Lets go the threads whose collectives are complete.
    fn release(&mut self, launch: &Launch, impatient: bool) -> Outcome {
        for first in (0..self.threads.len()).step_by(32) {
            let end = self.threads.len().min(first + 32);
            if let Err(lane) = warp::release(&mut self.threads[first..end], impatient) {
                self.fail(launch, first + lane, Error::LaunchFailed, "a lane is not in its own member mask".into())?;
            }
        }
        self.release_barriers(launch)?;
        let running = self.ready.len();
        self.ready.clear();
        self.ready.extend((0..self.threads.len()).filter(|&index| matches!(self.threads[index].state, State::Ready)));
        self.waiting -= self.ready.len() - running;
        if self.ready.is_empty() {
            let live: Vec<usize> = (0..self.threads.len()).filter(|&index| is_live(&self.threads[index])).collect();
            let other = live.iter().find(|&&index| self.threads[index].next != self.threads[live[0]].next);
            return self.diverged(launch, live[0], *other.unwrap_or(&live[live.len() - 1]));
        }
        Ok(())
    }

    fn diverged(&self, launch: &Launch, thread: usize, other: usize) -> Outcome {
        let text = format!("divergent barrier or warp operation: {} waits too", self.position(launch, other));
        self.fail(launch, thread, Error::LaunchFailed, text)
    }

    /// A warp arrives at a barrier when all its live threads have.
    fn release_barriers(&mut self, launch: &Launch) -> Outcome {
        let (mut arrived, mut live_warps) = ([0u32; BARRIERS], 0);
        for (index, warp) in self.threads.chunks(32).enumerate() {
            let mut ids = warp.iter().filter(|thread| is_live(thread)).map(barrier);
            let Some(first) = ids.next() else { continue };
            live_warps += 1;
            if let Some(id) = first.filter(|_| ids.all(|id| id == first)) {
                let Some(warps) = arrived.get_mut(id as usize) else {
                    return self.fail(launch, 32 * index, Error::LaunchFailed, format!("there is no barrier {id}"));
                };
                *warps |= 1 << index;
            }
        }
        for warps in arrived.into_iter().filter(|&warps| warps != 0) {
            let members = (0..self.threads.len())
                .filter(|&index| warps >> (index / 32) & 1 == 1 && is_live(&self.threads[index]));
            let Some(first) = members.clone().next() else { continue };
            if let State::Waiting(Collective::Barrier { threads, .. }) = self.threads[first].state {
                let named = self.threads[first].get(threads) as u32;
                if warps.count_ones() >= if named == 0 { live_warps } else { named.div_ceil(32) } {
                    self.pass_barrier(launch, &members.collect::<Vec<_>>(), named == 0)?;
                }
            }
        }
        Ok(())
    }

    fn pass_barrier(&mut self, launch: &Launch, members: &[usize], whole_block: bool) -> Outcome {
        let mut votes = 0;
        for (&index, &before) in members.iter().zip(members[..1].iter().chain(members)) {
            let (thread, neighbour) = (&self.threads[index], &self.threads[before]);
            let (State::Waiting(mine), State::Waiting(theirs)) = (thread.state, neighbour.state) else { continue };
            if let (
                Collective::Barrier { kind, aligned, from, .. },
                Collective::Barrier { kind: other, aligned: also, .. },
            ) = (mine, theirs)
            {
                let together = (aligned || also) && (whole_block || index / 32 == before / 32);
                if kind != other || together && thread.next != neighbour.next {
                    return self.diverged(launch, before, index);
                }
                votes += thread.get(from) & 1;
            }
        }
        for &index in members {
            let thread = &mut self.threads[index];
            if let State::Waiting(Collective::Barrier { kind, to, .. }) =
                std::mem::replace(&mut thread.state, State::Ready)
            {
                let result = match kind {
                    CollectiveKind::All => (votes == members.len() as u64).into(),
                    CollectiveKind::Any => (votes > 0).into(),
                    _ => votes,
                };
                thread.set(to, result);
            }
        }
        Ok(())
    }
}
