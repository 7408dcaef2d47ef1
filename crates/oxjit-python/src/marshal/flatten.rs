//! Flattens arguments to words.

use super::instances::{Instance, unreadable};
use super::ndarray::Array;
use super::numbers::plain_number;
use super::objects::Objects;
use super::type_codes::Described;
use super::value::{Fields, Value, classify, classify_field};
use super::words::Words;
use oxjit_cuda::Device;
use oxjit_front::{ArrayType, Type};
use oxjit_ir::DType;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use smallvec::SmallVec;

/// Arguments as the words that compiled code takes, with a key that is equal only for arguments of the same types.
#[derive(Default)]
pub struct Flattened<'py> {
    pub key: Words,
    pub words: Words,
    /// Arrays and lists that only this may refer to, as when a struct makes its fields afresh.
    pub kept: Vec<Bound<'py, PyAny>>,
    /// The first word of each struct that is a copy of a Python object, with its [`Fields::mirrored`].
    pub mirrored: Vec<(u64, Bound<'py, PyAny>)>,
    /// The addresses of the classes of the instances around the value being flattened.
    enclosing: SmallVec<[usize; 4]>,
    /// Whether that value has an instance inside another of its class.
    is_graph: bool,
}

/// The low byte of a word of the key. Each tag fixes how many words follow it.
#[derive(Clone, Copy)]
enum Tag {
    Scalar,
    Array,
    None,
    Ellipsis,
    Str,
    DType,
    Object,
    Tuple,
    Slice,
    Range,
    Struct,
    List,
    ListOfScalars,
    Shared,
    Instance,
    Graph,
    Device,
}

impl<'py> Flattened<'py> {
    #[inline(always)]
    fn tag(&mut self, tag: Tag, detail: usize) {
        self.key.push(tag as u64 | (detail as u64) << 8);
    }

    #[inline(always)]
    pub fn push(&mut self, object: &Bound<'py, PyAny>, depth: u32) -> PyResult<()> {
        if let Some((array, ty)) = Array::exactly(object).and_then(|array| Some((array, array.ty()?))) {
            self.push_array(ty, array);
        } else if let Some((dtype, bits)) = plain_number(object) {
            self.push_scalar(dtype, true, [bits, 0]);
        } else {
            return self.push_other(object, depth);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn push_array(&mut self, ty: ArrayType, array: &Array<'py>) {
        let detail = [ty.dtype as u8, ty.ndim, ty.layout as u8, ty.writable.into()];
        self.tag(Tag::Array, u32::from_le_bytes(detail) as usize);
        self.words.push(array.owner() as u64);
        self.words.push(array.data() as u64);
        array.shape().iter().for_each(|&extent| self.words.push(extent as u64));
        array.strides().iter().for_each(|&stride| self.words.push(stride as u64));
    }

    /// Makes the key that of code for a device.
    pub fn push_device(&mut self, device: Device) {
        self.tag(Tag::Device, if device.is_gpu() { 1 + device.ordinal() } else { 0 });
    }

    #[inline(always)]
    fn push_scalar(&mut self, dtype: DType, weak: bool, bits: [u64; 2]) {
        self.tag(Tag::Scalar, (dtype as usize) << 1 | usize::from(weak));
        self.words.push(bits[0]);
        if matches!(dtype, DType::Complex64 | DType::Complex128) {
            self.words.push(bits[1]);
        }
    }

    #[inline(never)]
    fn push_other(&mut self, object: &Bound<'py, PyAny>, depth: u32) -> PyResult<()> {
        let mark = self.mark();
        self.push_value(classify(object, depth)?, depth)?;
        if depth == 0 && std::mem::take(&mut self.is_graph) {
            // It has no words: the code's own types say how to copy it.
            self.rewind(mark);
            let mut objects = Objects::default();
            let ty = objects.type_of(object)?;
            self.push_described(Tag::Graph, object.py(), &objects, &ty)?;
        }
        Ok(())
    }

    fn mark(&self) -> [usize; 3] {
        [self.key.len(), self.words.len(), self.mirrored.len()]
    }

    fn rewind(&mut self, [key, words, mirrored]: [usize; 3]) {
        self.key.truncate(key);
        self.words.truncate(words);
        self.mirrored.truncate(mirrored);
    }

    fn push_described(&mut self, tag: Tag, py: Python<'_>, objects: &Objects, ty: &Type) -> PyResult<()> {
        self.tag(tag, 0);
        self.key.push(std::ptr::from_ref(Described::of(py, objects, ty)?).addr() as u64);
        Ok(())
    }

    fn push_instance(&mut self, instance: Instance<'py>, depth: u32) -> PyResult<()> {
        let class = instance.object.get_type_ptr().addr();
        self.is_graph |= instance.class.is_some() && self.enclosing.contains(&class);
        if self.is_graph {
            return Ok(());
        }
        let fields = instance.fields()?;
        self.tag(Tag::Instance, fields.len());
        self.key.push(class as u64);
        self.words.push(instance.identity());
        self.enclosing.push(class);
        for (name, value) in fields {
            self.push_text(&name)?;
            if let Some((dtype, bits)) = plain_number(&value) {
                self.push_scalar(dtype, true, [bits, 0]);
                continue;
            }
            let mark = self.mark();
            if let Err(error) = self.push_value(classify_field(&value, depth + 1)?, depth + 1) {
                self.rewind(mark);
                self.push_value(Value::Object(unreadable(&value, error)?), depth + 1)?;
            }
        }
        self.enclosing.pop();
        if depth > 0 {
            self.kept.push(instance.object);
        }
        Ok(())
    }

    fn push_value(&mut self, value: Value<'py>, depth: u32) -> PyResult<()> {
        match value {
            Value::Instance(instance) => self.push_instance(instance, depth)?,
            Value::Array(ty, array) => {
                self.push_array(ty, &array);
                self.kept.push(array.object().clone());
            }
            Value::Scalar { dtype, weak, bits } => self.push_scalar(dtype, weak, bits),
            Value::None => self.tag(Tag::None, 0),
            Value::Ellipsis => self.tag(Tag::Ellipsis, 0),
            Value::DType(dtype) => self.tag(Tag::DType, dtype as usize),
            Value::Object(object) => {
                self.tag(Tag::Object, 0);
                self.key.push(object.as_ptr().addr() as u64);
            }
            Value::Str(text) => self.push_text(&text)?,
            Value::Tuple(members) => self.push_group(Tag::Tuple, &members, depth)?,
            Value::Slice(members) => self.push_group(Tag::Slice, &members, depth)?,
            Value::Range(members) => self.push_group(Tag::Range, &members, depth)?,
            Value::Struct(fields) => {
                let py = fields.py();
                let Fields { class, values, mirrored } = fields.get();
                let start = self.words.len();
                self.push_group(Tag::Struct, values.bind(py), depth)?;
                self.key.push(class.as_ref().map_or(0, |class| class.as_ptr().addr()) as u64);
                self.mirrored.extend(mirrored.iter().map(|object| (self.words[start], object.bind(py).clone())));
                self.kept.push(fields.into_any());
            }
            Value::List(list) => {
                let mut objects = Objects::default();
                let ty = objects.type_at(&list, depth)?;
                let is_enclosing = |ty: &Type| {
                    let class = ty.as_instance().filter(|(class, _)| class.keys.is_none());
                    class.is_some_and(|(class, _)| {
                        self.enclosing.contains(&objects.get(list.py(), class.handle).as_ptr().addr())
                    })
                };
                match ty.parts() {
                    &[Type::Scalar { dtype, weak }] => {
                        self.tag(Tag::ListOfScalars, (dtype as usize) << 1 | usize::from(weak))
                    }
                    _ if ty.is_graph() || ty.contains(&is_enclosing) => self.is_graph = true,
                    _ => self.push_described(Tag::List, list.py(), &objects, &ty)?,
                }
                // A loan puts a native list in its place.
                self.words.push(list.as_ptr().expose_provenance() as u64 | 1);
                self.kept.push(list.into_any());
            }
            Value::Shared(list) => {
                self.tag(Tag::Shared, 0);
                self.key.push(std::ptr::from_ref(list.get().item).addr() as u64);
                self.words.push(list.get().address() as u64);
                self.kept.push(list.into_any());
            }
        }
        Ok(())
    }

    fn push_text(&mut self, text: &Bound<'py, PyString>) -> PyResult<()> {
        let bytes = text.to_str()?.as_bytes();
        self.tag(Tag::Str, bytes.len());
        self.key.extend(bytes.chunks(8).map(|chunk| chunk.iter().fold(0, |word, &byte| word << 8 | u64::from(byte))));
        Ok(())
    }

    fn push_group(&mut self, tag: Tag, members: &Bound<'py, PyTuple>, depth: u32) -> PyResult<()> {
        self.tag(tag, members.len());
        self.key.push(members.get_type_ptr().addr() as u64);
        members.iter_borrowed().try_for_each(|member| self.push(&member, depth + 1))
    }
}
