//! Which device a thread uses.

use std::cell::Cell;
use std::sync::OnceLock;

use crate::{Device, Error, Result, driver};

thread_local! {
    static SELECTED: Cell<Option<Device>> = const { Cell::new(None) };
}

struct Choice {
    devices: Vec<Device>,
    fallback: Option<Error>,
}

fn choice() -> Result<&'static Choice> {
    static CHOICE: OnceLock<Result<Choice>> = OnceLock::new();
    CHOICE.get_or_init(choose).as_ref().map_err(Error::clone)
}

/// Numba's ways of saying that kernels are not to use a GPU.
const NUMBA_SETTINGS: [&str; 2] = ["NUMBA_DISABLE_CUDA", "NUMBA_ENABLE_CUDASIM"];
const OLDEST_CAPABILITY: (u32, u32) = (7, 0);

pub(crate) fn is_set(name: &str) -> bool {
    std::env::var(name).is_ok_and(|value| value.trim().parse::<i64>().is_ok_and(|number| number != 0))
}

/// Leaves the others in their places, so that ordinals stay the driver's.
fn with_a_usable_one(gpus: &'static [Device]) -> Result<&'static [Device]> {
    let newest = gpus.iter().max_by_key(|gpu| gpu.compute_capability());
    let Some(old) = newest.filter(|gpu| gpu.compute_capability() < OLDEST_CAPABILITY) else { return Ok(gpus) };
    let [found, needed] =
        [old.compute_capability(), OLDEST_CAPABILITY].map(|(major, minor)| format!("{major}.{minor}"));
    Err(Error::NoGpu(format!("{old} has compute capability {found}, and {needed} or later is needed")))
}

fn choose() -> Result<Choice> {
    let on_cpu = |fallback| Ok(Choice { devices: vec![Device::cpu()], fallback });
    let setting = std::env::var_os("OXJIT_DEVICE").unwrap_or_default();
    let required = match &*setting.to_string_lossy() {
        "cpu" => return on_cpu(None),
        "cuda" => true,
        "" if NUMBA_SETTINGS.into_iter().any(is_set) => return on_cpu(None),
        "" => false,
        other => return Err(Error::UnknownSetting(other.into())),
    };
    match Device::gpus().and_then(with_a_usable_one) {
        Ok(gpus) => Ok(Choice { devices: gpus.to_vec(), fallback: None }),
        Err(Error::NoGpu(cause)) if required => {
            Err(Error::NoGpu(format!("{cause}; OXJIT_DEVICE=cuda forbids running on the CPU instead")))
        }
        Err(error @ Error::NoGpu(_)) => on_cpu(Some(error)),
        Err(error) => Err(error),
    }
}

impl Device {
    /// The machine's GPUs, whatever `OXJIT_DEVICE` says. It is an error if there are none.
    pub fn gpus() -> Result<&'static [Device]> {
        static GPUS: OnceLock<Result<Vec<Device>>> = OnceLock::new();
        GPUS.get_or_init(|| (0..driver::initialise()?).map(Device::open).collect()).as_deref().map_err(Error::clone)
    }

    /// The devices that kernels run on: the GPUs, or else the CPU alone.
    ///
    /// `OXJIT_DEVICE=cpu` gives the CPU without loading the driver. `OXJIT_DEVICE=cuda` makes the lack of a GPU an error.
    pub fn all() -> Result<&'static [Device]> {
        Ok(&choice()?.devices)
    }

    /// The device with this place in [`Device::all`].
    pub fn get(ordinal: usize) -> Result<Device> {
        let all = Device::all()?;
        all.get(ordinal).copied().ok_or(Error::NoSuchDevice { ordinal, count: all.len() })
    }

    /// Why [`Device::all`] holds the CPU although nobody asked for it.
    pub fn fallback_reason() -> Option<&'static Error> {
        choice().ok()?.fallback.as_ref()
    }

    /// The device that this thread selected, or else the first.
    #[inline]
    pub fn current() -> Result<Device> {
        SELECTED.get().map_or_else(|| Device::get(0), Ok)
    }

    /// Makes this the current device of the calling thread.
    pub fn select(self) {
        SELECTED.set(Some(self));
    }
}
