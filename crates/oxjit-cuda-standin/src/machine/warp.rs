//! Shuffles, votes and the other collectives of a warp's lanes.

use super::thread::{State, Thread};
use crate::memory::POISON;
use crate::ptx::{Collective, CollectiveKind};

fn lanes_where(warp: &[Thread], test: impl Fn(&Thread) -> bool) -> u32 {
    warp.iter().enumerate().fold(0, |mask, (lane, thread)| mask | u32::from(test(thread)) << lane)
}

fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    (0..32).filter(move |lane| mask >> lane & 1 == 1)
}

/// The operation at which a thread waits, and its member mask.
fn awaited(thread: &Thread) -> Option<(CollectiveKind, u32)> {
    let State::Waiting(Collective::Warp { kind, mask, .. }) = thread.state else { return None };
    Some((kind, thread.get(mask) as u32))
}

/// The lane that a shuffle reads, if it is in range.
fn source_lane(kind: CollectiveKind, lane: i32, operand: u64, packed: u64) -> Option<usize> {
    let (operand, clamp, segment) = (operand as i32 & 31, packed as i32 & 31, packed as i32 >> 8 & 31);
    let limit = (lane & segment) | (clamp & !segment);
    let source = match kind {
        CollectiveKind::Up => lane - operand,
        CollectiveKind::Down => lane + operand,
        CollectiveKind::Butterfly => lane ^ operand,
        _ => (lane & segment) | (operand & !segment),
    };
    (if kind == CollectiveKind::Up { source >= limit } else { source <= limit }).then_some(source as usize)
}

fn exchange(warp: &mut [Thread], members: u32) {
    // Shuffling from a lane that takes no part gives an undefined value.
    let mut values = [u64::from(u32::from_le_bytes([POISON; 4])); 32];
    for lane in lanes(members) {
        if let State::Waiting(Collective::Warp { from, .. }) = warp[lane].state {
            values[lane] = warp[lane].get(from[0]);
        }
    }
    let holding =
        |value: u64| lanes(members).filter(|&lane| values[lane] == value).fold(0, |mask, lane| mask | 1 << lane);
    let (ballot, all): (u64, _) = (holding(1), u64::from(members));
    for lane in lanes(members) {
        let thread = &mut warp[lane];
        let State::Waiting(Collective::Warp { kind, from, to, flag, .. }) = thread.state else { continue };
        let (result, holds) = match kind {
            CollectiveKind::Up | CollectiveKind::Down | CollectiveKind::Butterfly | CollectiveKind::Index => {
                let source = source_lane(kind, lane as i32, thread.get(from[1]), thread.get(from[2]));
                (values[source.unwrap_or(lane)], source.is_some())
            }
            CollectiveKind::All => ((ballot == all).into(), false),
            CollectiveKind::Any => ((ballot != 0).into(), false),
            CollectiveKind::Uniform => ((ballot == 0 || ballot == all).into(), false),
            CollectiveKind::MatchAny => (holding(values[lane]), false),
            CollectiveKind::MatchAll if holding(values[lane]) == all => (all, true),
            CollectiveKind::MatchAll => (0, false),
            CollectiveKind::Ballot | CollectiveKind::Sync | CollectiveKind::Count => (ballot, false),
        };
        thread.set(flag, holds.into());
        thread.set(to, result);
        thread.state = State::Ready;
    }
}

/// Completes the collectives whose live members have all arrived. Fails with a lane that is not in its own mask.
pub fn release(warp: &mut [Thread], impatient: bool) -> Result<(), usize> {
    let meets = |thread: &Thread| {
        matches!(thread.state, State::Waiting(Collective::Warp { .. } | Collective::ActiveMask { .. }))
    };
    let waiting = lanes_where(warp, meets);
    if waiting == 0 {
        return Ok(());
    }
    let live = lanes_where(warp, |thread| !matches!(thread.state, State::Exited));
    for lane in lanes(waiting) {
        let Some(collective @ (_, mask)) = awaited(&warp[lane]) else { continue };
        if mask >> lane & 1 == 0 {
            return Err(lane);
        }
        let members = mask & live;
        if members & !waiting == 0 && lanes(members).all(|member| awaited(&warp[member]) == Some(collective)) {
            exchange(warp, members);
        }
    }
    // Lanes count as converged if they reach the same `activemask` before the warp stalls.
    if impatient || lanes_where(warp, |thread| matches!(thread.state, State::Ready)) == 0 {
        for lane in lanes(waiting) {
            let (State::Waiting(Collective::ActiveMask { to }), here) = (warp[lane].state, warp[lane].next) else {
                continue;
            };
            let active = lanes_where(warp, |thread| meets(thread) && thread.next == here);
            for lane in lanes(active) {
                warp[lane].set(to, active.into());
                warp[lane].state = State::Ready;
            }
        }
    }
    Ok(())
}
