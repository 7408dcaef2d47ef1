//! An entry's file: the code, and then a checksum of the key and the code.

use xxhash_rust::xxh3::Xxh3Default;

fn checksum(key: u128, code: &[u8]) -> [u8; 16] {
    let mut hasher = Xxh3Default::new();
    hasher.update(&key.to_le_bytes());
    hasher.update(code);
    hasher.digest128().to_le_bytes()
}

pub(super) fn encode(key: u128, code: &[u8]) -> Vec<u8> {
    [code, &checksum(key, code)].concat()
}

/// The code, if these are exactly the bytes that were written for this key.
pub(super) fn decode(key: u128, file: &[u8]) -> Option<&[u8]> {
    let (code, stored) = file.split_last_chunk()?;
    (checksum(key, code) == *stored).then_some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_damaged_entry_is_accepted() {
        let mut state = 6_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        for round in 0..20_000 {
            let code: Vec<u8> = (0..below(1 << (round % 13))).map(|_| below(256) as u8).collect();
            let key = round as u128;
            let whole = encode(round as u128, &code);
            assert_eq!(decode(key, &whole), Some(&code[..]));
            assert_eq!(decode(key ^ 1 << below(128), &whole), None);
            let mut file = whole.clone();
            let at = below(whole.len());
            let other = below(whole.len());
            match below(6) {
                0 => file[at] ^= 1 << below(8),
                1 => file.truncate(at),
                2 => file.insert(at, below(256) as u8),
                3 => file[at..].fill(0),
                4 => file.swap(at, other),
                _ => file.extend_from_within(at..),
            }
            assert_eq!(decode(key, &file).is_some(), file == whole, "round {round}");
        }
    }
}
