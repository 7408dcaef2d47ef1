//! `run:` lines: the interpreter must give the same outcome for a file as written and after its pass.

use crate::Outcome;
use oxjit_interpreter::{Interpreter, Options, Stop};
use oxjit_ir::{ArrayTy, Lane, Layout, Module, Site, Ty};
use std::sync::Arc;

#[derive(Debug, PartialEq)]
struct Observed {
    /// The words of the scalars among the results, and the extents and elements of the arrays.
    returned: Result<Vec<u64>, (Arc<Site>, Vec<u64>)>,
    /// The memory of the arrays that were passed.
    memory: Vec<Vec<u8>>,
}

pub fn compare(written: &Module, output: &Module, pass: &str, line: &str) -> Outcome {
    let arguments = line.strip_suffix("-> raises");
    let observe = |module, counts_references| {
        let options = Options { counts_references, ..Options::new(written) };
        observe(module, options, &written.funcs[Module::ENTRY].results, arguments.unwrap_or(line))
    };
    let before = observe(written, false).map_err(|error| format!("as written, {error}"))?;
    match (&before.returned, arguments) {
        (Ok(_), Some(_)) => return Err("it does not raise".into()),
        (Err(raised), None) => return Err(format!("it raises {raised:?}").into()),
        _ => {}
    }
    let after = observe(output, pass == "buffers").map_err(|error| format!("after the pass, {error}"))?;
    if before == after { Ok(()) } else { Err(format!("it gave {before:?}, but after the pass {after:?}").into()) }
}

fn observe(module: &Module, options: Options, results: &[Ty], arguments: &str) -> Outcome<Observed> {
    let texts: Vec<_> = arguments.split(',').map(str::trim).filter(|text| !text.is_empty()).collect();
    if texts.len() != options.params.len() {
        return Err(format!("it takes {} arguments", options.params.len()).into());
    }
    let mut arguments = Arguments::default();
    options.params.iter().zip(texts).try_for_each(|(&ty, text)| arguments.push(ty, text))?;
    let resolve = |name: &str| oxjit_runtime::symbol_address(name).or_else(|| oxjit_math::symbol_address(name, true));
    let interpreter = Interpreter::new(module.clone(), options, &resolve);
    let mut words = [0; 64];
    // SAFETY: the words were made for the parameters' types, and no test has more results than this.
    let returned = match unsafe { interpreter.run(&arguments.words.concat(), &mut words) }.map_err(|stop| *stop) {
        Ok(()) => Ok(contents(results, &words)),
        Err(Stop::Raised { site, values, .. }) => Err((site, values)),
        Err(Stop::Fault(fault)) => return Err(fault.to_string().into()),
        Err(stop @ (Stop::Interrupted | Stop::Unsupported(_))) => return Err(format!("{stop:?}").into()),
    };
    Ok(Observed { returned, memory: arguments.memory })
}

fn contents(tys: &[Ty], mut words: &[u64]) -> Vec<u64> {
    let mut contents = Vec::new();
    for &ty in tys {
        let Ty::Array(array) = ty else {
            contents.extend(words.split_off_first().map(|word| word & ty.lane().mask()));
            continue;
        };
        let fields = words.split_off(..array.fields().count()).unwrap();
        let (extents, strides) = fields[2..].split_at(array.ndim.into());
        contents.extend(extents);
        let addresses = extents.iter().zip(strides).fold(vec![fields[1]], |starts, (&extent, &stride)| {
            let row = |start: u64| (0..extent).map(move |at| start.wrapping_add(at.wrapping_mul(stride)));
            starts.into_iter().flat_map(row).collect()
        });
        for address in addresses {
            // SAFETY: the run gave a reference to the array, which is never released.
            let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, array.element.bytes() as usize) };
            contents.extend(bytes.chunks(8).map(|word| word.iter().rfold(0, |high, &low| high << 8 | u64::from(low))));
        }
    }
    contents
}

#[derive(Default)]
struct Arguments {
    words: Vec<Vec<u64>>,
    memory: Vec<Vec<u8>>,
}

fn number(lane: Lane, text: &str) -> Outcome<u64> {
    Ok(match lane {
        Lane::F32 => text.parse::<f32>()?.to_bits().into(),
        Lane::F64 => text.parse::<f64>()?.to_bits(),
        Lane::Bool | Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 => text.parse::<i64>()? as u64 & lane.mask(),
        Lane::Ptr | Lane::Object => return Err("an address cannot be an argument".into()),
    })
}

impl Arguments {
    fn push(&mut self, ty: Ty, text: &str) -> Outcome {
        let words = match (ty, text.strip_prefix('%')) {
            (Ty::Array(_), Some(view)) => self.view(view)?,
            (Ty::Array(array), None) => self.array(array, text)?,
            (Ty::Scalar(lane) | Ty::Vector(lane, _), _) => vec![number(lane, text)?],
        };
        self.words.push(words);
        Ok(())
    }

    /// `0` is the first argument again, and `0+2` the same without its first two rows.
    fn view(&self, text: &str) -> Outcome<Vec<u64>> {
        let (position, skipped) = text.split_once('+').unwrap_or((text, "0"));
        let skipped: u64 = skipped.parse()?;
        let mut fields = self.words.get(position.parse::<usize>()?).ok_or("a view must follow its array")?.clone();
        fields[1] += skipped * fields[1 + fields.len() / 2];
        fields[2] = fields[2].saturating_sub(skipped);
        Ok(fields)
    }

    /// `[3 1 2]` has these elements. `(4 5)` has this shape, and small whole numbers, which add up alike in any order.
    fn array(&mut self, ty: ArrayTy, text: &str) -> Outcome<Vec<u64>> {
        let lane = ty.element.lane;
        let parts = u64::from(ty.element.parts);
        let items = text.trim_matches(['[', ']', '(', ')']).split_whitespace();
        let (extents, numbers): (Vec<u64>, Vec<String>) = if text.starts_with('[') {
            (vec![items.clone().count() as u64 / parts], items.map(str::to_owned).collect())
        } else {
            let extents: Vec<u64> = items.map(str::parse).collect::<Result<_, _>>()?;
            let first = 5 * self.memory.len() as u64;
            let places = first..first + parts * extents.iter().product::<u64>();
            (extents, places.map(|at| ((at * 7 % 23) as i64 - 8).to_string()).collect())
        };
        if extents.len() != usize::from(ty.ndim) {
            return Err(format!("`{text}` is not of type {}", Ty::Array(ty)).into());
        }
        let mut memory = Vec::<u8>::new();
        for text in numbers {
            memory.extend(&number(lane, &text)?.to_le_bytes()[..lane.bytes() as usize]);
        }
        let stride = |axis: usize| {
            let faster = if ty.layout == Layout::F { &extents[..axis] } else { &extents[axis + 1..] };
            faster.iter().product::<u64>() * ty.element.bytes() as u64
        };
        let mut fields = vec![0, memory.as_mut_ptr().expose_provenance() as u64];
        fields.extend(extents.iter().copied().chain((0..extents.len()).map(stride)));
        self.memory.push(memory);
        Ok(fields)
    }
}
