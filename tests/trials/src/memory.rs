//! Device memory, recorded in process and through cudarc's stream-ordered allocations.

use lessons::Result;
use nvtx_profile::profile;

use crate::checks::open;
use crate::micros;

const MIB: usize = 1 << 20;

/// Two recordings of the same loop. The first keeps each buffer, and the second swaps it for one of the first's.
pub(crate) fn growth() -> Result {
    let ((gpu, spin), mut kept) = (open()?, Vec::new());
    for is_leak in [true, false] {
        let (outcome, report) = profile(|| -> Result {
            for step in 0..30 {
                let _step = nvtx::range!("step");
                let buffer = nvtx::range!("keep", { gpu.stream.alloc_zeros::<u8>(4 * MIB) })?;
                if is_leak {
                    kept.push(buffer)
                } else {
                    kept[step] = buffer
                }
                spin.launch(&gpu, micros(500))?;
            }
            Ok(())
        })?;
        outcome?;
        let row = report.memory().first().ok_or(format!("no memory was recorded\n{report:#}"))?;
        let rise = if is_leak { 30 * 4 * MIB } else { 4 * MIB } as u64;
        assert_eq!((row.peak_bytes, row.peak_rise_bytes), (None, Some(rise)), "{report:#}");
        assert_eq!(report.to_string().contains("grows by 4.00 MiB in keep"), is_leak, "{report}");
    }
    println!("a leak is found, swapping old buffers for new is none, and neither is given a level");
    Ok(())
}
