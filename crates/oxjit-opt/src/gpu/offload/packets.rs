//! Gives each thread runs of neighbouring iterations, whose accesses to an array are one wide access: a packet.
//!
//! ```text
//! %x = read %a, %i * 4    =>    %at = promise.16 (offset %a, %i * 4)
//!                               %x0 = read %at, 0;  %x1 = read %at, 4;  %x2 = read %at, 8;  %x3 = read %at, 12
//! ```
//!
//! Accesses whose offsets are affine and differ by constants form a stream, as a pixel's channels do. A stride that is
//! not known is guessed to leave no gaps. One test shows that every guess is right, that every packet is aligned and
//! that no packet straddles two rows. If it fails, no iteration is done here.
//!
//! Left out: rows that start at unaligned addresses, and accesses under a condition.

use super::interleave::{Iteration, interleave, most_iterations, stepping, unravel_all};
use crate::analysis::{Evolution, Linear, ScalarEvolution, accessed_ty};
use crate::rewrite::copy::{Copier, Rewrite};
use crate::tuning::gpu;
use oxjit_ir::*;

struct Stream {
    base: Value,
    /// Each access, with its distance from the one that comes first in memory. That one is first here too.
    members: Vec<(OpId, i64)>,
    /// The bytes from one iteration to the next.
    stride: i64,
}

pub struct Packets<'a> {
    op: &'a Op,
    evolution: ScalarEvolution<'a>,
    streams: Vec<Stream>,
    /// The iterations in a packet, and the packets that a thread takes at a time.
    width: i64,
    depth: i64,
}

/// Only a negative position differs from the index that it gives.
fn is_position(func: &Func, index: &Op) -> bool {
    matches!(index.kind, OpKind::Index { wraps, .. } if !wraps || func.as_int(index.position()).is_some_and(|at| at >= 0))
}

fn expand_through_indices(func: &Func, offset: Value) -> Option<Linear> {
    let mut sum = Linear::expand(func, &[(offset, 1)])?;
    let index_of =
        |&(value, factor): &(Value, i128)| Some((func.def_op(value).filter(|op| is_position(func, op))?, factor));
    while let Some((index, factor)) = sum.terms.iter().find_map(index_of) {
        sum.add_term(index.result(), -factor);
        sum = sum.plus(factor, &Linear::expand(func, &[(index.position(), 1)])?);
    }
    Some(sum)
}

/// Whether a value changes with the loop's last index.
fn follows(func: &Func, evolution: &ScalarEvolution, value: Value, index: Value) -> bool {
    let moves = evolution.classify(value) == Evolution::Affine;
    value == index
        || moves && func.def_op(value).is_some_and(|op| op.args.iter().any(|&arg| follows(func, evolution, arg, index)))
}

fn streams(func: &Func, op: &Op, evolution: &ScalarEvolution) -> Option<Vec<Stream>> {
    let last = *func.indices(op).last()?;
    let mut groups: Vec<(Value, Linear, Vec<_>)> = Vec::new();
    for &id in &func.regions[op.body()].ops {
        let access = &func.ops[id];
        if !matches!(access.kind, OpKind::Read | OpKind::Write)
            || evolution.is_inside(access.base())
            || !follows(func, evolution, access.offset(), last)
        {
            continue;
        }
        let sum = expand_through_indices(func, access.offset())?;
        let distance = |other: &Linear| sum.clone().plus(-1, other).as_constant().filter(|far| far.abs() < 1 << 16);
        match groups
            .iter_mut()
            .find_map(|(base, first, members)| Some((distance(first).filter(|_| *base == access.base())?, members)))
        {
            Some((distance, members)) => members.push((id, distance as i64)),
            None => groups.push((access.base(), sum, vec![(id, 0)])),
        }
    }
    let stream = |(base, sum, mut members): (Value, Linear, Vec<(OpId, i64)>)| {
        members.sort_by_key(|member| member.1);
        let (lowest, (id, highest)) = (members[0].1, members[members.len() - 1]);
        members.iter_mut().for_each(|member| member.1 -= lowest);
        let span = highest - lowest + i64::from(accessed_ty(func, &func.ops[id]).lane().bytes());
        let is_known = !sum.terms.iter().any(|term| term.0 != last && follows(func, evolution, term.0, last));
        let stride = if is_known { sum.factor(last) as i64 } else { span };
        (1..=gpu::PACKET_BYTES).contains(&stride).then_some(Stream { base, members, stride })
    };
    Some(groups.into_iter().filter_map(stream).collect())
}

impl<'a> Packets<'a> {
    pub fn of(func: &'a Func, op: &'a Op) -> Option<Packets<'a>> {
        let most = Some(most_iterations(func, op)).filter(|&most| most > 1)?;
        let evolution = ScalarEvolution::new(func, op, |_, id| is_position(func, &func.ops[id]));
        let streams = streams(func, op, &evolution)?;
        let widest = streams.iter().map(|stream| stream.stride).max()?;
        let is_read = |stream: &&Stream| stream.members.iter().any(|member| func.ops[member.0].kind == OpKind::Read);
        let read: i64 = streams.iter().filter(is_read).map(|stream| stream.stride).sum();
        let width = most.min(1 << (gpu::PACKET_BYTES / widest).ilog2());
        let wanted = if read == 0 { 1 } else { 1 << (gpu::BYTES_IN_FLIGHT / read).max(1).ilog2() };
        let depth = wanted.max(gpu::INTERLEAVED_ITERATIONS).clamp(width, most) / width;
        Some(Packets { op, evolution, streams, width, depth })
    }

    pub fn iterations_per_thread(&self) -> i64 {
        self.width * self.depth
    }

    fn alignment(&self, stream: &Stream) -> i64 {
        1 << ((self.width * stream.stride) | gpu::PACKET_BYTES).trailing_zeros()
    }

    fn address(&self, b: &mut Builder, copier: &Copier, stream: &Stream, index: &[Value]) -> Value {
        let offset = self.evolution.at(b, copier, copier.source.ops[stream.members[0].0].offset(), index);
        let base = copier.get(b, stream.base);
        b.offset(base, offset)
    }

    /// `copier` must give the loop's own pointers, so that the host can make this test.
    pub fn fit(&self, b: &mut Builder, copier: &Copier) -> Value {
        let extents = copier.get_all(b, self.op.extents());
        let last = extents.len() - 1;
        let origin = vec![b.int(0); extents.len()];
        let mut wrong = if last == 0 { b.int(0) } else { b.binary_int(Binary::And, extents[last], self.width - 1) };
        for stream in &self.streams {
            let offset = copier.source.ops[stream.members[0].0].offset();
            let strides: Values = (0..=last).map(|axis| self.evolution.stride(b, copier, offset, axis)).collect();
            let start = self.address(b, copier, stream, &origin);
            let start = b.cast(Cast::Bits, start, Lane::I64);
            let starts = strides[..last].iter().fold(start, |all, &stride| b.or(all, stride));
            let unaligned = b.binary_int(Binary::And, starts, self.alignment(stream) - 1);
            let misjudged = b.binary_int(Binary::Xor, strides[last], stream.stride);
            wrong = [unaligned, misjudged].into_iter().fold(wrong, |all, bits| b.or(all, bits));
        }
        b.compare_int(Compare::Eq, wrong, 0)
    }

    /// If they `fit`, does the iterations that make whole tiles, a tile to a block. Gives how many those are, and what
    /// the thread then carries.
    pub fn run(
        &self,
        b: &mut Builder,
        copier: &Copier,
        fit: Value,
        blocks: Value,
        starts: &[Value],
    ) -> (Value, Values) {
        let mut extents = copier.get_all(b, self.op.extents());
        let size = b.product(&extents);
        let last = extents.len() - 1;
        extents[last] = b.binary_int(Binary::UDiv, extents[last], self.width);
        let tile = self.depth * gpu::BLOCK_THREADS;
        let whole = b.binary_int(Binary::And, size, -(tile * self.width));
        let zero = b.int(0);
        let covered = b.select(fit, whole, zero);
        let packets = b.binary_int(Binary::UDiv, covered, self.width);
        let [block, thread] = [Register::Block(0), Register::Thread(0)].map(|register| b.register(register));
        let [before, step] = [block, blocks].map(|count| b.binary_int(Binary::Mul, count, tile));
        let first = b.add(before, thread);
        let (_, carried) = stepping(b, [first, step, packets], starts, |b, packet, carried| {
            let own = (0..self.depth).map(|turn| b.binary_int(Binary::Add, packet, turn * gpu::BLOCK_THREADS));
            let own: Values = own.collect();
            let mut iterations = Vec::new();
            for mut index in unravel_all(b, &own, &extents) {
                let start = b.binary_int(Binary::Mul, index[last], self.width);
                index[last] = start;
                let addresses: Values =
                    self.streams.iter().map(|stream| self.promised(b, copier, stream, &index)).collect();
                for place in 0..self.width {
                    index[last] = b.binary_int(Binary::Add, start, place);
                    let rewrite = InPacket { streams: &self.streams, addresses: addresses.clone(), place };
                    iterations.push(Iteration { index: index.clone(), rewrite });
                }
            }
            interleave(b, copier, self.op, iterations, carried)
        });
        (covered, carried)
    }

    fn promised(&self, b: &mut Builder, copier: &Copier, stream: &Stream, index: &[Value]) -> Value {
        let promise = Device::Promise { alignment: self.alignment(stream) as u8, is_read_only: false };
        let address = self.address(b, copier, stream, index);
        b.value(OpKind::Device(promise), &[address], Ty::PTR)
    }
}

/// Copies the iteration at one place in a packet.
struct InPacket<'a> {
    streams: &'a [Stream],
    addresses: Values,
    place: i64,
}

impl Rewrite for InPacket<'_> {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let found = self.streams.iter().zip(&self.addresses).find_map(|(stream, &address)| {
            let &(_, distance) = stream.members.iter().find(|member| member.0 == id)?;
            Some((address, distance + self.place * stream.stride))
        });
        let Some((address, offset)) = found else { return false };
        let access = &copier.source.ops[id];
        let offset = b.int(offset);
        match access.written().map(|value| copier.get(b, value)) {
            Some(value) => b.write(address, offset, value),
            None => copier.bind(&access.results, &[b.read(address, offset, copier.source.ty(access.result()))]),
        }
        true
    }
}
