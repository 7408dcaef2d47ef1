//! The cache's files. Entries are run as code, so only those that no other user could have written are read.

use super::entry;
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Numba, or anything else, may have files of its own in the folder that the user names.
const ENTRIES: &str = "oxjit-code";
/// Its length is the number of blocks in use. Appending is atomic, so many processes can count without a lock.
const TALLY: &str = "tally";
const BLOCK: u64 = 4096;
const KEY_DIGITS: usize = 32;
/// A hit marks an entry as used, unless it was marked this recently.
const FRESH: Duration = Duration::from_secs(3600);

pub(super) struct Folder {
    pub path: PathBuf,
    pub limit: u64,
}

impl Folder {
    /// Makes the folder if need be. `None` if that fails, or if another user owns it or can write to it.
    pub fn open(parent: &Path, limit: u64) -> Option<Folder> {
        let is_usable = |path: &Path| {
            let made = || DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| fs::metadata(path));
            fs::metadata(path).or_else(|_| made()).is_ok_and(|found| found.is_dir() && is_private(&found))
        };
        let path = parent.join(ENTRIES);
        (is_usable(parent) && is_usable(&path)).then_some(Folder { path, limit })
    }

    pub fn read(&self, key: u128) -> Option<Vec<u8>> {
        let (file, found) = open_private(OpenOptions::new().read(true), &self.entry(key)).ok()?;
        let mut bytes = Vec::new();
        (found.len() <= self.largest_entry()).then(|| (&file).take(found.len()).read_to_end(&mut bytes))?.ok()?;
        bytes.truncate(entry::decode(key, &bytes)?.len());
        if !found.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < FRESH)) {
            // A read-only cache still serves.
            let _ = file.set_modified(SystemTime::now());
        }
        Some(bytes)
    }

    /// The entry appears whole or not at all. It is not flushed, as the checksum catches what a crash leaves.
    pub fn write(&self, key: u128, code: &[u8]) -> io::Result<()> {
        let bytes = entry::encode(key, code);
        if bytes.len() as u64 > self.largest_entry() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.make_room((bytes.len() as u64).div_ceil(BLOCK))?;
        // A forked child has its parent's random state, and containers share process ids.
        let unique = RandomState::new().hash_one(std::process::id());
        let path = self.entry(key);
        let draft = self.entry(key).with_extension(format!("{unique:x}"));
        let (mut file, _) = open_private(OpenOptions::new().write(true).create_new(true), &draft)?;
        file.write_all(&bytes).and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    fn entry(&self, key: u128) -> PathBuf {
        self.path.join(format!("{key:0KEY_DIGITS$x}"))
    }

    /// As much as an eviction frees.
    fn largest_entry(&self) -> u64 {
        self.limit / 4
    }

    fn make_room(&self, blocks: u64) -> io::Result<()> {
        let path = self.path.join(TALLY);
        let open = || open_private(OpenOptions::new().append(true).create(true), &path);
        let (mut tally, found) = open().or_else(|_| fs::remove_file(&path).and_then(|()| open()))?;
        // A new tally knows nothing of what is there.
        if found.len() == 0 || found.len().saturating_add(blocks) > self.limit / BLOCK {
            tally.set_len(self.evict()?)?;
        }
        tally.write_all(&vec![0; blocks as usize])
    }

    /// Removes the entries, and abandoned drafts, that were used longest ago. Returns the blocks left in use.
    fn evict(&self) -> io::Result<u64> {
        let describe = |file: fs::DirEntry| {
            let is_ours = file.file_name().as_encoded_bytes().get(..KEY_DIGITS)?.iter().all(u8::is_ascii_hexdigit);
            let found = file.metadata().ok().filter(|_| is_ours)?;
            Some((found.modified().ok()?, found.len().div_ceil(BLOCK), file.path()))
        };
        let mut files: Vec<_> = fs::read_dir(&self.path)?.flatten().filter_map(describe).collect();
        files.sort_unstable();
        let mut used = files.iter().map(|file| file.1).sum::<u64>();
        for (_, blocks, path) in files {
            if used <= (self.limit - self.largest_entry()) / BLOCK {
                break;
            }
            // Another process may have been first.
            let _ = fs::remove_file(path);
            used -= blocks;
        }
        Ok(used)
    }
}

fn is_private(found: &Metadata) -> bool {
    // SAFETY: this call has no conditions.
    found.uid() == unsafe { libc::geteuid() } && found.mode() & 0o022 == 0
}

/// Checks the file that was opened, so a folder that is swapped after its own check does no harm.
fn open_private(options: &mut OpenOptions, path: &Path) -> io::Result<(File, Metadata)> {
    // Opening a pipe would otherwise wait for its other end.
    let file = options.mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let found = file.metadata()?;
    if found.is_file() && is_private(&found) { Ok((file, found)) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
