//! The fault record is shared by a whole process, so this test has one to itself.

use oxjit_cuda::{Device, Error, FAULT_WORDS};

#[test]
fn a_fault_is_reported_once() -> Result<(), Error> {
    let device = Device::cpu();
    let record = std::array::from_fn::<u64, FAULT_WORDS, _>(|at| at as u64 + 7);
    let address = device.fault_address()?;
    device.synchronize()?;
    // SAFETY: this writes the record as a kernel would.
    unsafe { *(address as *mut [u64; FAULT_WORDS]) = record };
    assert_eq!(device.default_stream().synchronize(), Err(Error::Fault(Box::new(record))));
    device.synchronize()
}
