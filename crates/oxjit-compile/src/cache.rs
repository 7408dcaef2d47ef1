//! Keeps what LLVM makes on disk, under a hash of all that it was made from. So an entry cannot go stale, and any
//! trouble with the disk is only a miss. Nothing here takes a lock, which `fork` could leave locked.

mod entry;
mod folder;
mod linux_build_id;

use folder::Folder;
use std::cell::RefCell;
use std::env;
use std::hash::Hash;
use std::path::PathBuf;
use xxhash_rust::xxh3::Xxh3Default;

const DEFAULT_MEGABYTES: u64 = 256;

/// Where compiled code is kept between processes, and how much of it.
#[derive(Clone, Debug, Default)]
pub struct CacheSettings {
    /// `None` is the user's cache folder.
    pub folder: Option<PathBuf>,
    /// The most to keep, in MiB. `None` is the default, and zero turns the cache off.
    pub megabytes: Option<u64>,
}

thread_local! {
    static SETTINGS: RefCell<Option<CacheSettings>> = const { RefCell::new(None) };
    static BUILD: Option<Vec<u8>> = linux_build_id::identity();
}

impl CacheSettings {
    /// Has this thread compile with these settings, in place of the environment's.
    pub fn apply(self) {
        SETTINGS.set(Some(self));
    }

    /// The folder of the entries, which this makes, and the most bytes to keep. `None` if the cache is off or unusable.
    pub fn location(self) -> Option<(PathBuf, u64)> {
        self.open().map(|folder| (folder.path, folder.limit))
    }

    fn from_environment() -> Self {
        let number = |name| env::var(name).ok()?.trim().parse::<u64>().ok();
        let is_off = number("OXJIT_DISABLE_CACHE").is_some_and(|flag| flag != 0);
        let megabytes = if is_off { Some(0) } else { number("OXJIT_CACHE_SIZE") };
        CacheSettings { folder: path_in("OXJIT_CACHE_DIR"), megabytes }
    }

    fn open(self) -> Option<Folder> {
        let limit = self.megabytes.unwrap_or(DEFAULT_MEGABYTES).saturating_mul(1 << 20);
        (limit > 0).then(|| Folder::open(&self.folder.or_else(users_folder)?, limit))?
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn users_folder() -> Option<PathBuf> {
    let named = path_in("XDG_CACHE_HOME").filter(|path| path.is_absolute());
    let usual = || env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(".cache"));
    Some(named.or_else(usual)?.join("oxjit"))
}

/// What `compile` gives for this text and target, and whether it came from the disk.
pub(crate) fn cached<E>(
    llvm: &str,
    target: impl Hash,
    compile: impl FnOnce() -> Result<Vec<u8>, E>,
) -> Result<(Vec<u8>, bool), E> {
    let settings = SETTINGS.with_borrow(Clone::clone).unwrap_or_else(CacheSettings::from_environment);
    let place = settings.open().and_then(|folder| Some((folder, BUILD.with(|build| key(build, llvm, target))?)));
    if let Some(code) = place.as_ref().and_then(|(folder, key)| folder.read(*key)) {
        return Ok((code, true));
    }
    let code = compile()?;
    if let Some((folder, key)) = place {
        // The next process compiles it again.
        let _ = folder.write(key, &code);
    }
    Ok((code, false))
}

fn key(build: &Option<Vec<u8>>, llvm: &str, target: impl Hash) -> Option<u128> {
    let mut hasher = Xxh3Default::new();
    (build.as_ref()?, target, llvm).hash(&mut hasher);
    Some(hasher.digest128())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_covers_the_build_the_text_and_the_target() {
        let (one, other) = (Some(vec![1]), Some(vec![2]));
        let keys = [key(&one, "a", 70), key(&other, "a", 70), key(&one, "b", 70), key(&one, "a", 80)];
        assert_eq!(keys.iter().flatten().collect::<std::collections::HashSet<_>>().len(), 4);
        assert_eq!(key(&one, "a", 70), keys[0]);
        assert_eq!(key(&None, "a", 70), None);
    }
}
