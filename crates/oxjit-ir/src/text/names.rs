//! How types and operations are spelt, in both directions.

use crate::*;
use std::fmt::{Display, Formatter, Result};
use std::sync::Arc;

pub(super) trait Named: Sized {
    fn word(self) -> &'static str;
    fn from_word(word: &str) -> Option<Self>;
}

macro_rules! named {
    ($($ty:ident { $($variant:ident $word:literal),* $(,)? })*) => {$(
        impl Named for $ty {
            fn word(self) -> &'static str {
                match self { $($ty::$variant => $word),* }
            }

            fn from_word(word: &str) -> Option<$ty> {
                match word { $($word => Some($ty::$variant),)* _ => None }
            }
        }
    )*};
}

named! {
    Stage { Array "array", Address "address", Vector "vector" }
    Lane { Bool "bool", I8 "i8", I16 "i16", I32 "i32", I64 "i64", F32 "f32", F64 "f64", Ptr "ptr", Object "object" }
    Unary {
        FNeg "fneg", FAbs "fabs", Sqrt "sqrt", Floor "floor", Ceil "ceil", Trunc "trunc", Round "round",
        CountOnes "popcount", LeadingZeros "clz", TrailingZeros "ctz", ReverseBits "bitreverse",
    }
    Binary {
        Add "add", Sub "sub", Mul "mul", MulSaturating "mulsat", SDiv "sdiv", UDiv "udiv", SRem "srem", URem "urem",
        And "and", Or "or", Xor "xor", Shl "shl", LShr "lshr", AShr "ashr",
        SMin "smin", SMax "smax", UMin "umin", UMax "umax",
        FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv",
        FMin "fmin", FMax "fmax", FMinimum "fminimum", FMaximum "fmaximum", CopySign "copysign",
    }
    Compare { Eq "eq", Ne "ne", SLt "slt", SLe "sle", ULt "ult", ULe "ule", FEq "feq", FNe "fne", FLt "flt", FLe "fle" }
    Cast {
        SignExtend "sext", ZeroExtend "zext", Truncate "narrow", FloatResize "fresize",
        SignedToFloat "stof", UnsignedToFloat "utof", FloatToSigned "ftos", Bits "bits",
    }
    Races { Avoided "avoided", Reported "reported", Allowed "allowed" }
    Collective {
        Barrier "barrier", BarrierCount "count", Warp "warp", Ballot "ballot", Shuffle "shuffle", Match "match",
        Active "active",
    }
    FenceScope { Block "block", Device "device", System "system" }
    Atomic {
        Add "add", FAdd "fadd", And "and", Or "or", Xor "xor", SMin "smin", SMax "smax", UMin "umin", UMax "umax",
        Increment "inc", Decrement "dec", Exchange "exchange", CompareAndSwap "cas", Load "load",
    }
    RemarkKind {
        Fused "fused", Vectorised "vectorised", Threads "threads", Gpu "gpu", Host "host", Reordered "reordered",
        Allocates "allocates", Checks "checks", Declined "declined", Race "race", RaceTested "race_tested",
        ElementAsArray "element_as_array",
        Type "type",
    }
}

impl Display for Stage {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.word())
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.lane().word())?;
        match *self {
            Ty::Scalar(_) => Ok(()),
            Ty::Vector(_, lanes) => write!(f, "x{lanes}"),
            Ty::Array(ArrayTy { element, ndim, layout }) => {
                if element.parts != 1 {
                    write!(f, "*{}", element.parts)?;
                }
                match layout {
                    Layout::C => write!(f, "[{ndim}d c]"),
                    Layout::F => write!(f, "[{ndim}d f]"),
                    Layout::Any => write!(f, "[{ndim}d]"),
                }
            }
        }
    }
}

impl Display for Schedule {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Schedule::Ordered => "ordered",
            Schedule::Requested(races) => return write!(f, "requested.{}", races.word()),
            Schedule::Independent => "independent",
            Schedule::Threads => "threads",
            Schedule::Tasks => "tasks",
            Schedule::Grid => "grid",
            Schedule::Fast { independent: false } => "fast",
            Schedule::Fast { independent: true } => "fast.independent",
            Schedule::Epilogue => "epilogue",
        })
    }
}

fn schedule(words: &[&str]) -> Option<Schedule> {
    Some(match words {
        [] | ["ordered"] => Schedule::Ordered,
        ["requested"] => Schedule::Requested(Races::Avoided),
        ["requested", races] => Schedule::Requested(Races::from_word(races)?),
        ["independent"] => Schedule::Independent,
        ["threads"] => Schedule::Threads,
        ["tasks"] => Schedule::Tasks,
        ["grid"] => Schedule::Grid,
        ["fast"] => Schedule::Fast { independent: false },
        ["fast", "independent"] => Schedule::Fast { independent: true },
        ["epilogue"] => Schedule::Epilogue,
        _ => return None,
    })
}

fn liberties(fast_math: &mut FastMath) -> [(&'static str, &mut bool); 4] {
    let FastMath { reassociate, contract, reciprocal, either_zero } = fast_math;
    [("reassociate", reassociate), ("contract", contract), ("reciprocal", reciprocal), ("either_zero", either_zero)]
}

fn fast_math(words: &[&str]) -> Option<FastMath> {
    let mut fast_math = FastMath::default();
    for word in words {
        *liberties(&mut fast_math).into_iter().find(|liberty| liberty.0 == *word)?.1 = true;
    }
    Some(fast_math)
}

fn flag(is_set: bool, word: &str) -> &str {
    if is_set { word } else { "" }
}

/// The operation's name with its attributes. A site, a function and a loop's rank are written apart from it.
impl Display for OpKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            OpKind::Unary(op) => f.write_str(op.word()),
            &OpKind::Binary(op, mut fast_math) => {
                f.write_str(op.word())?;
                liberties(&mut fast_math)
                    .iter()
                    .filter(|liberty| *liberty.1)
                    .try_for_each(|(word, _)| write!(f, ".{word}"))
            }
            OpKind::Compare(op) => f.write_str(op.word()),
            OpKind::Cast(cast) => f.write_str(cast.word()),
            OpKind::Select => f.write_str("select"),
            OpKind::Fma => f.write_str("fma"),
            OpKind::Unlikely => f.write_str("unlikely"),
            OpKind::Math(function) => f.write_str(function.name()),
            OpKind::Index { wraps, check } => {
                write!(f, "index{}{}", flag(*wraps, ".wrap"), flag(check.is_some(), ".checked"))
            }
            OpKind::Check(_) => f.write_str("check"),
            OpKind::Splat => f.write_str("splat"),
            OpKind::Iota => f.write_str("iota"),
            OpKind::Shuffle(places) => {
                f.write_str("shuffle")?;
                places.iter().try_for_each(|place| write!(f, ".{place}"))
            }
            OpKind::Reduce(op) => write!(f, "reduce.{}", op.word()),
            OpKind::Alloc { zeroed } => write!(f, "alloc{}", flag(*zeroed, ".zeroed")),
            OpKind::Assemble => f.write_str("assemble"),
            OpKind::Field(field) => write!(f, "field.{field}"),
            OpKind::View(axes) => {
                f.write_str("view")?;
                axes.iter().try_for_each(|axis| match axis {
                    Some(axis) => write!(f, ".{axis}"),
                    None => f.write_str("._"),
                })
            }
            OpKind::Restride => f.write_str("restride"),
            OpKind::Load => f.write_str("load"),
            OpKind::Store => f.write_str("store"),
            OpKind::Map { threads } => write!(f, "map{}", flag(*threads, ".threads")),
            OpKind::Fill { threads } => write!(f, "fill{}", flag(*threads, ".threads")),
            OpKind::Offset => f.write_str("offset"),
            OpKind::Read => f.write_str("read"),
            OpKind::Write => f.write_str("write"),
            OpKind::Allocate { zeroed, slot } => write!(f, "allocate.{slot}{}", flag(*zeroed, ".zeroed")),
            OpKind::Stack(bytes) => write!(f, "stack.{bytes}"),
            OpKind::Slot(slot) => write!(f, "slot.{slot}"),
            OpKind::Symbol(name) => write!(f, "symbol {name:?}"),
            OpKind::Call(_) => f.write_str("call"),
            OpKind::Library(operation) => {
                f.write_str("library")?;
                operation.forms.iter().try_for_each(|form| write!(f, ".{}", form.placement.name()))?;
                write!(f, " {:?}", operation.name)
            }
            OpKind::Extern(Callee::Routine(routine)) => write!(f, "extern {:?}", routine.name),
            OpKind::Extern(Callee::Distribution(symbol)) => write!(f, "extern.distribution {symbol:?}"),
            OpKind::Extern(Callee::Lanes(symbol)) => write!(f, "extern.lanes {symbol:?}"),
            OpKind::Extern(Callee::Python { entry, confined: false }) => write!(f, "extern.python {entry:?}"),
            OpKind::Extern(Callee::Python { entry, confined: true }) => write!(f, "extern.python.confined {entry:?}"),
            OpKind::Extern(Callee::Emitted { symbol, written, read, confined }) => {
                write!(f, "extern.emitted.{written}.{read}{} {symbol:?}", if *confined { ".confined" } else { "" })
            }
            OpKind::Extern(Callee::Foreign) => f.write_str("extern.foreign"),
            OpKind::Keep => f.write_str("keep"),
            OpKind::Launch(_) => f.write_str("launch"),
            OpKind::Kernel(_) => f.write_str("kernel"),
            OpKind::Device(device) => device.fmt(f),
            OpKind::Atomic(atomic) => write!(f, "atomic.{}", atomic.word()),
            OpKind::Poll => f.write_str("poll"),
            OpKind::Scope => f.write_str("scope"),
            OpKind::If => f.write_str("if"),
            OpKind::Loop => f.write_str("loop"),
            OpKind::For { rank: _, schedule } => write!(f, "for.{schedule}"),
        }
    }
}

impl Display for Device {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Device::Register(Register::Thread(axis)) => write!(f, "register.thread.{axis}"),
            Device::Register(Register::Block(axis)) => write!(f, "register.block.{axis}"),
            Device::Register(Register::BlockSize(axis)) => write!(f, "register.block_size.{axis}"),
            Device::Register(Register::GridSize(axis)) => write!(f, "register.grid_size.{axis}"),
            Device::Register(Register::Lane) => f.write_str("register.lane"),
            Device::Register(Register::DynamicSharedBytes) => f.write_str("register.shared_bytes"),
            Device::Shared(number, bytes) => write!(f, "shared.{number}.{bytes}"),
            Device::DynamicShared => f.write_str("shared.dynamic"),
            Device::Promise { alignment, is_read_only } => {
                write!(f, "promise.{alignment}{}", if *is_read_only { ".read_only" } else { "" })
            }
            Device::Collective(collective) => write!(f, "collective.{}", collective.word()),
            Device::Fence(scope) => write!(f, "fence.{}", scope.word()),
            Device::Sleep => f.write_str("sleep"),
            Device::Print(format) => write!(f, "print {format:?}"),
        }
    }
}

/// A field's own name, which depends on the array's rank.
pub(super) fn field_name(field: u8, ndim: u8) -> String {
    match field {
        0 => "owner".to_owned(),
        1 => "data".to_owned(),
        _ if field - 2 < ndim => format!("dim.{}", field - 2),
        _ => format!("stride.{}", field - 2 - ndim),
    }
}

/// What a line says of an operation besides its name.
pub(super) struct Details {
    pub string: Option<Arc<str>>,
    pub callees: std::vec::IntoIter<FuncId>,
    pub site: Option<Arc<Site>>,
    /// Of the first operand, if that is an array.
    pub ndim: Option<u8>,
    /// The number of indices that the region takes.
    pub rank: u8,
}

/// The inverse of printing an operation. It takes the details that it uses.
pub(super) fn operation(name: &str, details: &mut Details) -> Option<OpKind> {
    let words: Vec<_> = name.split('.').collect();
    let mut site = |exception, message| details.site.take().unwrap_or_else(|| Site::plain(exception, message));
    Some(match words[..] {
        [word] if let Some(op) = Unary::from_word(word) => OpKind::Unary(op),
        [word, ref rest @ ..] if let Some(op) = Binary::from_word(word) => OpKind::Binary(op, fast_math(rest)?),
        [word] if let Some(op) = Compare::from_word(word) => OpKind::Compare(op),
        [word] if let Some(cast) = Cast::from_word(word) => OpKind::Cast(cast),
        [word] if let Some(function) = Math::from_name(word) => OpKind::Math(function),
        ["select"] => OpKind::Select,
        ["fma"] => OpKind::Fma,
        ["unlikely"] => OpKind::Unlikely,
        ["index"] | ["index", "wrap"] => OpKind::Index { wraps: words.len() == 2, check: None },
        ["index", "checked"] | ["index", "wrap", "checked"] => {
            OpKind::Index { wraps: words.len() == 3, check: Some(site("IndexError", "index out of range")) }
        }
        ["check"] => OpKind::Check(site("AssertionError", "check failed")),
        ["splat"] => OpKind::Splat,
        ["iota"] => OpKind::Iota,
        ["shuffle", ref places @ ..] => {
            OpKind::Shuffle(places.iter().map(|word| word.parse().ok()).collect::<Option<_>>()?)
        }
        ["reduce", op] => OpKind::Reduce(Binary::from_word(op)?),
        ["alloc"] | ["alloc", "zeroed"] => OpKind::Alloc { zeroed: words.len() == 2 },
        ["assemble"] => OpKind::Assemble,
        ["field", field] => OpKind::Field(field.parse().ok()?),
        ["owner"] => OpKind::OWNER,
        ["data"] => OpKind::DATA,
        [which @ ("dim" | "stride"), axis] => {
            let ndim = details.ndim?;
            let axis = axis.parse::<u8>().ok().filter(|&axis| axis < ndim)?;
            OpKind::Field(axis.checked_add(2)?.checked_add(if which == "dim" { 0 } else { ndim })?)
        }
        ["view", ref axes @ ..] => {
            let axis = |&word: &&str| if word == "_" { Some(None) } else { word.parse().ok().map(Some) };
            OpKind::View(axes.iter().map(axis).collect::<Option<_>>()?)
        }
        ["restride"] => OpKind::Restride,
        ["load"] => OpKind::Load,
        ["store"] => OpKind::Store,
        ["map"] | ["map", "threads"] => OpKind::Map { threads: words.len() == 2 },
        ["fill"] | ["fill", "threads"] => OpKind::Fill { threads: words.len() == 2 },
        ["offset"] => OpKind::Offset,
        ["read"] => OpKind::Read,
        ["write"] => OpKind::Write,
        ["allocate", slot] | ["allocate", slot, "zeroed"] => {
            OpKind::Allocate { zeroed: words.len() == 3, slot: slot.parse().ok()? }
        }
        ["stack", bytes] => OpKind::Stack(bytes.parse().ok()?),
        ["slot", slot] => OpKind::Slot(slot.parse().ok()?),
        ["symbol"] => OpKind::Symbol(details.string.take()?),
        ["call"] => OpKind::Call(details.callees.next()?),
        ["library", ref placements @ ..] if !placements.is_empty() => {
            let form = |&word: &&str| {
                let placement = Placement::ALL.into_iter().find(|placement| placement.name() == word)?;
                Some(Form { placement, func: details.callees.next()? })
            };
            let forms = placements.iter().map(form).collect::<Option<_>>()?;
            OpKind::Library(Arc::new(LibraryOp { name: details.string.take()?, forms }))
        }
        ["extern"] => OpKind::Extern(Callee::Routine(abi::Routine::named(&details.string.take()?)?)),
        ["extern", "distribution"] => OpKind::Extern(Callee::Distribution(details.string.take()?)),
        ["extern", "lanes"] => OpKind::Extern(Callee::Lanes(details.string.take()?)),
        ["extern", "python"] => OpKind::Extern(Callee::Python { entry: details.string.take()?, confined: false }),
        ["extern", "python", "confined"] => {
            OpKind::Extern(Callee::Python { entry: details.string.take()?, confined: true })
        }
        ["extern", "emitted", written, read, ref rest @ ..] if matches!(rest, [] | ["confined"]) => {
            let (written, read) = (written.parse().ok()?, read.parse().ok()?);
            OpKind::Extern(Callee::Emitted {
                symbol: details.string.take()?,
                written,
                read,
                confined: !rest.is_empty(),
            })
        }
        ["extern", "foreign"] => OpKind::Extern(Callee::Foreign),
        ["keep"] => OpKind::Keep,
        ["launch"] => OpKind::Launch(details.callees.next()?),
        ["kernel"] => OpKind::Kernel(details.callees.next()?),
        ["atomic", atomic] => OpKind::Atomic(Atomic::from_word(atomic)?),
        ["poll"] => OpKind::Poll,
        ["scope"] => OpKind::Scope,
        ["if"] => OpKind::If,
        ["loop"] => OpKind::Loop,
        ["for", ref rest @ ..] => OpKind::For { rank: details.rank, schedule: schedule(rest)? },
        _ => OpKind::Device(device(&words, details)?),
    })
}

fn device(words: &[&str], details: &mut Details) -> Option<Device> {
    Some(match *words {
        ["register", "thread", axis] => Device::Register(Register::Thread(axis.parse().ok()?)),
        ["register", "block", axis] => Device::Register(Register::Block(axis.parse().ok()?)),
        ["register", "block_size", axis] => Device::Register(Register::BlockSize(axis.parse().ok()?)),
        ["register", "grid_size", axis] => Device::Register(Register::GridSize(axis.parse().ok()?)),
        ["register", "lane"] => Device::Register(Register::Lane),
        ["register", "shared_bytes"] => Device::Register(Register::DynamicSharedBytes),
        ["shared", "dynamic"] => Device::DynamicShared,
        ["shared", number, bytes] => Device::Shared(number.parse().ok()?, bytes.parse().ok()?),
        ["promise", alignment] => Device::Promise { alignment: alignment.parse().ok()?, is_read_only: false },
        ["promise", alignment, "read_only"] => {
            Device::Promise { alignment: alignment.parse().ok()?, is_read_only: true }
        }
        ["collective", collective] => Device::Collective(Collective::from_word(collective)?),
        ["fence", scope] => Device::Fence(FenceScope::from_word(scope)?),
        ["sleep"] => Device::Sleep,
        ["print"] => Device::Print(details.string.take()?),
        _ => return None,
    })
}
