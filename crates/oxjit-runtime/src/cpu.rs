//! The vector instructions that precompiled routines may use: the processor's, as far as `OXJIT_CPU` allows.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    Baseline = 1,
    /// With BMI2 and POPCNT.
    Avx2,
    /// The F, BW, DQ and VL sets.
    Avx512,
}

impl Vectors {
    #[inline]
    pub fn allowed() -> Self {
        // Racing threads find the same answer. A lock could be left held by `fork`.
        static FOUND: AtomicU8 = AtomicU8::new(0);
        match FOUND.load(Relaxed) {
            1 => Self::Baseline,
            2 => Self::Avx2,
            3 => Self::Avx512,
            _ => {
                let allowed = Self::present().min(Self::limit());
                FOUND.store(allowed as u8, Relaxed);
                allowed
            }
        }
    }

    #[cold]
    pub fn present() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("bmi2") && has!("popcnt") {
                let is_wide = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                return if is_wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Baseline
    }

    /// The compiler reports a value that it does not know.
    #[cold]
    fn limit() -> Self {
        match std::env::var("OXJIT_CPU").as_deref() {
            Ok("baseline") => Self::Baseline,
            Ok("avx2") => Self::Avx2,
            _ => Self::Avx512,
        }
    }
}

/// Runs the copy of `work` that is compiled for the widest vectors allowed. Mark the closure `#[inline(always)]`, and
/// what it calls too: whatever is not inlined keeps to the baseline.
#[inline(always)]
pub fn with_widest_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,popcnt")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        match Vectors::allowed() {
            // SAFETY: the processor has the features.
            Vectors::Avx512 => return unsafe { with_avx512(work) },
            // SAFETY: as above.
            Vectors::Avx2 => return unsafe { with_avx2(work) },
            Vectors::Baseline => {}
        }
    }
    work()
}
