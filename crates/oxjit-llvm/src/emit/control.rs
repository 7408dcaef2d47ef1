//! Regions as basic blocks.

use super::{ALIGNED_LOOP, BRIEF, Edges, UNLIKELY, Writer, ty};
use oxjit_ir::{End, Op, OpKind, RegionId, Schedule, Span, Value};

impl Writer<'_> {
    pub(super) fn region(&mut self, id: RegionId) {
        let func = self.func;
        for &op in &func.regions[id].ops {
            let (op, outer) = (&func.ops[op], self.span);
            if op.span != Span::default() {
                self.span = op.span;
            }
            self.op(op);
            self.span = outer;
        }
        match &func.regions[id].end {
            End::Jump(label, values) => {
                let edge = self.edge(values);
                self.edges[*label].push(edge);
                self.line(format_args!("br label %{label}"));
            }
            End::Unreachable | End::Open => self.line(format_args!("unreachable")),
        }
    }

    fn edge(&self, values: &[Value]) -> (String, Vec<String>) {
        (self.block.clone(), values.iter().map(|&value| self.operand(value)).collect())
    }

    /// Each value's name and type.
    pub(super) fn names_of(&self, values: &[Value]) -> Vec<(String, String)> {
        values.iter().map(|&value| (format!("%{value}"), ty(self.func.ty(value)))).collect()
    }

    pub(super) fn phis(&mut self, names: &[(String, String)], edges: &Edges) {
        for (at, (name, ty)) in names.iter().enumerate() {
            let incoming: Vec<_> = edges.iter().map(|(block, values)| format!("[{}, {block}]", values[at])).collect();
            self.line(format_args!("{name} = phi {ty} {}", incoming.join(", ")));
        }
    }

    /// Starts the block that jumps to a label reach.
    pub(super) fn land(&mut self, label: RegionId, names: &[(String, String)]) {
        let edges = std::mem::take(&mut self.edges[label]);
        self.start_block(format!("%{label}"));
        self.phis(names, &edges);
    }

    pub(super) fn branch(&mut self, op: &Op) {
        let then = self.fresh();
        let rest = self.fresh();
        let condition = self.operand(op.condition());
        let is_rare = self.func.def_op(op.condition()).is_some_and(|test| test.kind == OpKind::Unlikely);
        self.line(format_args!("br i1 {condition}, label {then}, label {rest}{}", if is_rare { UNLIKELY } else { "" }));
        self.start_block(then);
        self.region(op.body());
        self.start_block(rest);
    }

    /// A loop tests at the bottom, and a counted one also once before the top.
    pub(super) fn repeat(&mut self, op: &Op) {
        let body = op.body();
        let top = self.fresh();
        let after = self.fresh();
        let index = self.func.indices(op).first();
        let count = op.extents().first().map(|&count| self.operand(count));
        let entry = self.edge(op.inits());
        match &count {
            Some(count) => {
                let runs = self.temporary(format_args!("icmp sgt i64 {count}, 0"));
                self.line(format_args!("br i1 {runs}, label {top}, label {after}"));
            }
            None => self.line(format_args!("br label {top}")),
        }
        self.start_block(top.clone());
        let carried = self.names_of(self.func.carried(op));
        let next: Vec<_> = carried.iter().map(|(name, ty)| (format!("{name}.next"), ty.clone())).collect();
        let edges = vec![entry, (format!("%{body}"), next.iter().map(|next| next.0.clone()).collect())];
        self.phis(&carried, &edges);
        if let Some(index) = index {
            self.line(format_args!("%{index} = phi i64 [0, {}], [%{index}.next, %{body}]", edges[0].0));
        }
        let is_epilogue = matches!(op.kind, OpKind::For { schedule: Schedule::Epilogue, .. });
        let was_in_epilogue = std::mem::replace(&mut self.in_epilogue, is_epilogue);
        self.region(body);
        self.in_epilogue = was_in_epilogue;
        self.land(body, &next);
        let is_innermost = !is_epilogue && !self.func.any_op(body, |inner| inner.kind.is_loop());
        let alignment = if is_innermost && !self.shared.gpu { ALIGNED_LOOP } else { "" };
        let Some((index, count)) = index.zip(count) else {
            self.line(format_args!("br label {top}{alignment}"));
            return self.start_block(after);
        };
        self.line(format_args!("%{index}.next = add nuw nsw i64 %{index}, 1"));
        let again = self.temporary(format_args!("icmp ne i64 %{index}.next, {count}"));
        // Registers go first to the loops that run longest.
        let weights = if is_epilogue { BRIEF } else { "" };
        self.line(format_args!("br i1 {again}, label {top}, label {after}{weights}{alignment}"));
        self.start_block(after);
        self.phis(&self.names_of(&op.results), &edges);
    }
}
