//! The CPU in a GPU's place. The driver's side is tested from Python, on the stand-in driver.

use oxjit_cuda::{Device, Error, Event, Limits, Memory, Module, Stream, Strided};

#[test]
fn memory_keeps_what_was_written() -> Result<(), Error> {
    let stream = Stream::new(Device::cpu())?;
    let (first, second) = (Memory::new(4, &stream)?, Memory::new(6, &stream)?);
    assert_eq!(first.address() % 256, 0);
    first.write(0, &[1, 2, 3, 4], &stream)?;
    second.fill(9, &stream)?;
    second.copy_from(&first, &stream)?;
    let mut bytes = [0; 6];
    second.read(0, &mut bytes, &stream)?;
    assert_eq!(bytes, [1, 2, 3, 4, 9, 9]);
    assert_eq!(first.write(1, &[0; 4], &stream), Err(Error::OutOfRange { offset: 1, length: 4, size: 4 }));
    Ok(())
}

#[test]
fn a_strided_copy_transposes_and_reverses() -> Result<(), Error> {
    let stream = Device::cpu().default_stream();
    let (from, to) = (Memory::new(6, &stream)?, Memory::new(6, &stream)?);
    from.write(0, &[0, 1, 2, 3, 4, 5], &stream)?;
    let source = Strided { address: from.address() + 2, strides: &[-1, 3] };
    // SAFETY: both sides stay within their six bytes.
    unsafe { stream.copy_strided(Strided { address: to.address(), strides: &[2, 1] }, source, &[3, 2], 1) }?;
    let mut bytes = [0; 6];
    to.read(0, &mut bytes, &stream)?;
    assert_eq!(bytes, [2, 5, 1, 4, 0, 3]);
    Ok(())
}

#[test]
fn errors_name_the_cause_and_the_limit() {
    let refusal =
        |grid, block, fixed, dynamic| Limits::PORTABLE.check(grid, block, fixed, dynamic).unwrap_err().to_string();
    assert!(refusal([0, 1, 1], [1; 3], 0, 0).contains("the grid has 0 blocks along x"));
    assert!(refusal([1, 70000, 1], [1; 3], 0, 0).contains("the limit is 65535"));
    assert!(refusal([1; 3], [64, 32, 1], 0, 0).contains("2048 threads, and the limit is 1024"));
    assert!(refusal([1; 3], [1; 3], 50000, 0).contains("static shared memory is 49152"));
    assert!(refusal([1; 3], [1; 3], 1024, 65000).contains("the limit for a block is 65536"));

    let stream = Device::cpu().default_stream();
    assert!(matches!(Memory::new(usize::MAX, &stream), Err(Error::OutOfMemory { requested: usize::MAX, .. })));
    assert!(matches!(Module::load(Device::cpu(), ""), Err(Error::NoGpu(_))));
    let unrecorded = Event::new(Device::cpu(), true).unwrap();
    assert_eq!(unrecorded.milliseconds_until(&unrecorded), Err(Error::NotTimed));
}
