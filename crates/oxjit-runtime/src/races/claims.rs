//! For `OXJIT_DEBUG=1`: which iteration of a loop first stored to each address.

use crate::Object;
use std::collections::HashMap;

symbols!(oxjit_claims_new, oxjit_claim);

type Claims = HashMap<u64, i64>;

extern "C" fn oxjit_claims_new() -> *mut Object {
    Object::holding(Claims::new())
}

/// Gives the first iteration to claim the address. Without memory to note it, nothing is reported.
///
/// # Safety
/// `claims` must be from [`oxjit_claims_new`], and no other thread may use it.
unsafe extern "C" fn oxjit_claim(claims: *mut Object, address: u64, iteration: i64) -> i64 {
    // SAFETY: the caller vouches for the object.
    let Some(claims) = (unsafe { Object::held::<Claims>(claims) }) else { return iteration };
    if claims.try_reserve(1).is_ok() { *claims.entry(address).or_insert(iteration) } else { iteration }
}
