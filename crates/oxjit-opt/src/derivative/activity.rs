//! Activity analysis: a value is active if it varies with the variables, and is useful to the result.
//!
//! Both are reachability in one graph, whose nodes are scalars, classes of arrays, and two kinds of memory that are
//! not followed. An edge that has no derivative is opaque, and is an error if it lies on a path from a variable to
//! the result. Comparisons, rounding and indices give no edge: they are constant almost everywhere.

use super::memory::{Memory, is_foreign, written_by};
use super::{Rules, arrays, brought, crossings, floats};
use oxjit_ir::abi::Param;
use oxjit_ir::*;

pub struct Activity {
    pub memory: Memory,
    active: EntitySet<Value>,
    /// The parameters that take stores of values that vary.
    exposed: Values,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(Value),
    /// Containers, objects, and all that is reached through an address.
    Heap,
    Globals,
}

struct Edge {
    from: Node,
    to: Node,
    /// What the derivative would have to pass through.
    opaque: Option<(Span, &'static str)>,
}

const HEAP: &str = "a container or an assigned field that holds arrays, is shared or is in a `prange`";
const GLOBAL: &str = "a store to a global array";
const BITS: &str = "the bits of a float";

struct Graph<'a> {
    func: &'a Func,
    memory: &'a Memory,
    rules: &'a Rules<'a>,
    mode: Mode,
    edges: Vec<Edge>,
    /// The operations that take an array's address.
    addresses: Vec<&'a Op>,
}

type Reached = rustc_hash::FxHashSet<Node>;

impl Activity {
    pub fn of(func: &Func, rules: &Rules, mode: Mode, variables: &[Value]) -> Result<Self, (Span, Box<Diagnostic>)> {
        let memory = Memory::of(func, rules);
        let mut graph = Graph { func, memory: &memory, rules, mode, edges: Vec::new(), addresses: Vec::new() };
        func.walk(func.body, &mut |_, op| graph.add(op));
        graph.add_escapes();
        let wanted = |values: &Values| floats(func, if mode == Mode::Reverse { &values[..1] } else { values });
        let results: Values = brought(func, func.body).flat_map(wanted).collect();
        let varied = graph.reach(graph.nodes(variables), |edge| (edge.from, edge.to));
        let useful = graph.reach(graph.nodes(&results), |edge| (edge.to, edge.from));
        // The first obstacle on a path is the one to blame.
        let clear = graph.reach(graph.nodes(variables), |edge| (edge.from, edge.opaque.map_or(edge.to, |_| edge.from)));
        let needed = graph.edges.iter().filter(|edge| clear.contains(&edge.from) && useful.contains(&edge.to));
        if let Some((span, obstacle)) = needed.filter_map(|edge| edge.opaque).next() {
            return Err((span, no_rule(obstacle)));
        }
        let is_in = |reached: &Reached, value| reached.contains(&graph.node(value));
        let mut active = EntitySet::new();
        active.extend(func.values.keys().filter(|&value| is_in(&varied, value) && is_in(&useful, value)));
        let is_exposed = |&param: &Value| memory.written.contains(param) && is_in(&varied, param);
        let exposed = func.params().iter().copied().filter(is_exposed).collect();
        let cannot_be_packed = |&root: &Value| {
            is_foreign(func, root) && active.contains(root) && memory.needs_packing(func, root) && memory.writes_outside
        };
        if let Some(root) = func.values.keys().find(cannot_be_packed) {
            let span = func.def_op(root).map_or(Span::default(), |op| op.span);
            let error = no_rule("an array with gaps that is swapped or reshaped, and may be stored to");
            return Err((span, error.help("pass it through `np.ascontiguousarray` first")));
        }
        Ok(Activity { memory, active, exposed })
    }

    pub fn is_active(&self, value: Value) -> bool {
        self.active.contains(value)
    }

    /// What stands for a foreign root, whose copy is `array`. `params` are the copies of the parameters.
    pub fn admit(&self, b: &mut Builder, func: &Func, root: Value, array: Value, params: &[Value]) -> Value {
        for (&param, &copy) in func.params().iter().zip(params) {
            if param != root && self.exposed.contains(&param) {
                arrays::check_apart(b, array, copy);
            }
        }
        if self.is_active(root) && self.memory.needs_packing(func, root) { arrays::copy(b, array) } else { array }
    }

    /// Makes the parameters, and gives what stands for each.
    pub fn parameters(&self, b: &mut Builder, func: &Func, variables: &[Value]) -> Values {
        let params: Values = func.params().iter().map(|&param| b.param(func.ty(param))).collect();
        let admit = |(&param, &copy): (&Value, &Value)| {
            let is_shared = is_foreign(func, param) && !variables.contains(&param);
            if is_shared { self.admit(b, func, param, copy, &params) } else { copy }
        };
        func.params().iter().zip(&params).map(admit).collect()
    }
}

fn no_rule(obstacle: &str) -> Box<Diagnostic> {
    Diagnostic::new("no-derivative", format!("the derivative would have to pass through {obstacle}, which has no rule"))
        .help("give this step a rule with `custom_vjp`, or pass its inputs through `stop_gradient`")
}

impl<'a> Graph<'a> {
    fn node(&self, value: Value) -> Node {
        Node::Value(self.memory.class(value))
    }

    fn nodes(&self, values: &[Value]) -> Vec<Node> {
        values.iter().filter(|&&value| self.func.bits(value).is_none()).map(|&value| self.node(value)).collect()
    }

    fn link(&mut self, from: &[Node], to: &[Node], opaque: Option<(Span, &'static str)>) {
        self.edges.extend(from.iter().flat_map(|&from| to.iter().map(move |&to| Edge { from, to, opaque })));
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        self.link(&self.nodes(from), &self.nodes(to), None);
    }

    fn reach(&self, mut pending: Vec<Node>, ends: impl Fn(&Edge) -> (Node, Node)) -> Reached {
        let mut next = rustc_hash::FxHashMap::<Node, Vec<Node>>::default();
        self.edges.iter().map(ends).for_each(|(from, to)| next.entry(from).or_default().push(to));
        let mut reached = Reached::default();
        while let Some(node) = pending.pop() {
            if reached.insert(node) {
                pending.extend(next.get(&node).into_iter().flatten());
            }
        }
        reached
    }

    fn add(&mut self, op: &'a Op) {
        use OpKind as Kind;
        let func = self.func;
        let (args, results) = (self.nodes(&op.args), self.nodes(&op.results));
        let through = |obstacle| Some((op.span, obstacle));
        match op.kind {
            Kind::Compare(_) | Kind::Index { .. } | Kind::Check(_) | Kind::Unlikely | Kind::Keep | Kind::If => {}
            Kind::Unary(Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::Round) | Kind::Cast(Cast::FloatToSigned) => {
            }
            Kind::Alloc { .. } | Kind::View(_) | Kind::Field(2..) | Kind::Stack(_) | Kind::Symbol(_) => {}
            Kind::Select => self.flow(&op.arms(), &op.results),
            Kind::Binary(Binary::CopySign, _) | Kind::Math(Math::Nextafter) => self.flow(&op.args[..1], &op.results),
            Kind::Cast(Cast::Bits) if func.lane(op.operand()).is_float() => self.link(&args, &results, through(BITS)),
            Kind::Unary(_) | Kind::Binary(..) | Kind::Cast(_) | Kind::Fma | Kind::Math(_) | Kind::Offset => {
                self.link(&args, &results, None)
            }
            Kind::Field(_) => self.addresses.push(op),
            Kind::Restride if func.lane(op.array()) == func.lane(op.result()) => {}
            Kind::Restride => self.link(&results, &results, through("a view as another dtype")),
            Kind::Load => self.flow(&[op.array()], &op.results),
            Kind::Store => self.flow(func.stored_parts(op), &[op.array()]),
            Kind::Map { .. } => brought(func, op.body()).for_each(|element| self.flow(element, &op.results)),
            Kind::For { schedule: Schedule::Grid, .. } => func.walk(op.body(), &mut |_, inner| {
                let written = self.nodes(&written_by(func, inner, self.rules));
                written.iter().for_each(|&array| self.link(&[array], &[array], through("this function's kernel")));
            }),
            Kind::Scope | Kind::Loop | Kind::For { .. } => {
                crossings(func, op).into_iter().for_each(|(from, to)| self.flow(&[from], &[to]))
            }
            Kind::Assemble => {
                let (home, obstacle) =
                    if is_global(func, op.data()) { (Node::Globals, GLOBAL) } else { (Node::Heap, HEAP) };
                self.link(&self.nodes(&op.memory()), &[home], None);
                self.link(&[home, Node::Globals], &results, through(obstacle));
                if self.memory.written.contains(op.result()) {
                    self.link(&results, &[home, Node::Globals], through(obstacle));
                }
            }
            Kind::Read => self.link(&[Node::Heap], &results, through(HEAP)),
            Kind::Write => self.link(&args, &[Node::Heap], through(HEAP)),
            Kind::Call(callee) if let Some(&rule) = self.rules.of.get(&callee) => self.add_ruled(op, rule),
            Kind::Extern(ref callee @ (Callee::Routine(_) | Callee::Distribution(_))) if !callee.can_do_anything() => {
                self.add_routine(op, callee)
            }
            _ => {
                let obstacle = match op.kind {
                    Kind::Call(_) => "a recursive call",
                    Kind::Atomic(_) => "an atomic update",
                    _ => "a call of Python or of foreign code",
                };
                let changed = [results, self.nodes(&written_by(func, op, self.rules)), vec![Node::Heap]].concat();
                self.link(&[args, vec![Node::Heap, Node::Globals]].concat(), &changed, through(obstacle));
            }
        }
    }

    fn add_ruled(&mut self, op: &Op, rule: Rule) {
        let (outputs, obstacle) = match rule {
            Rule::Constant => return,
            Rule::Missing => (&op.results[..], Some("this function")),
            Rule::Custom { outputs, .. } => {
                (&op.results[..outputs], (self.mode == Mode::Forward).then_some("a `custom_vjp` in forward mode"))
            }
        };
        let (inputs, outputs) = (self.nodes(&floats(self.func, &op.args)), self.nodes(&floats(self.func, outputs)));
        self.link(&inputs, &outputs, obstacle.map(|obstacle| (op.span, obstacle)));
        self.link(&[Node::Heap, Node::Globals], &outputs, Some((op.span, HEAP)));
    }

    /// The integers that a routine makes of floats are positions, counts and statuses.
    fn add_routine(&mut self, op: &Op, callee: &Callee) {
        let func = self.func;
        let opaque = Some((op.span, "this library function"));
        let changed = [&op.results[..], &written_by(func, op, self.rules)].concat();
        let is_integer = |value: &Value| !func.lane(*value).is_float() && !func.lane(*value).is_pointer();
        let inexact: Values = changed.iter().copied().filter(|value| !is_integer(value)).collect();
        for (position, &arg) in op.args.iter().enumerate() {
            if callee.param(position) != Some(Param::ArrayGeometry) {
                let targets = if func.lane(arg).is_float() { &inexact[..] } else { &changed[..] };
                self.link(&self.nodes(&[arg]), &self.nodes(targets), opaque);
            }
        }
        let keeps = |position| callee.param(position) == Some(Param::KeptArray);
        if op.args.iter().enumerate().any(|(position, &arg)| func.lane(arg).is_pointer() || keeps(position)) {
            self.link(&self.nodes(&op.args), &[Node::Heap], Some((op.span, HEAP)));
            self.link(&[Node::Heap], &self.nodes(&changed), Some((op.span, HEAP)));
        }
    }

    /// An address that is only compared, as in a test for overlap, does no harm.
    fn add_escapes(&mut self) {
        let escaping = self.reach(vec![Node::Heap], |edge| (edge.to, edge.from));
        for op in std::mem::take(&mut self.addresses) {
            if escaping.contains(&self.node(op.result())) {
                let array = self.nodes(&[op.array()]);
                self.link(&array, &[Node::Heap], Some((op.span, HEAP)));
                self.link(&[Node::Heap], &array, Some((op.span, HEAP)));
            }
        }
    }
}

fn is_global(func: &Func, address: Value) -> bool {
    func.def_op(address).is_some_and(|op| match op.kind {
        OpKind::Symbol(_) => true,
        OpKind::Offset => is_global(func, op.base()),
        _ => false,
    })
}
