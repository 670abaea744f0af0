//! The largest kernel is not always the one to speed up. A replay says which is, before you try.
//!
//! `cargo nvtx run --skip-warm-up --save step.nvtx --example critical_path`, then
//! `cargo nvtx what-if step.nvtx --scale encode=0.5`. With `-- --halve encode`, that kernel really is
//! twice as fast.

use std::env;
use std::time::{Duration, Instant};

use lessons::{Gpu, Result, Spin};

const STEPS: usize = 200;
/// Each kernel's name, and how many microseconds it takes.
const KERNELS: [(&str, u64); 3] = [("statistics", 800), ("encode", 600), ("decode", 400)];

/// A kernel, and how long it takes.
struct Kernel(Spin, Duration);

impl Kernel {
    fn launch(&self, gpu: &Gpu) -> Result {
        self.0.launch(gpu, self.1)
    }
}

/// The statistics run on a stream of their own, beside the model. Each kernel fills half of the GPU.
#[nvtx::annotate]
fn step(model: &Gpu, side: &Gpu, [statistics, encode, decode]: &[Kernel; 3]) -> Result {
    encode.launch(model)?;
    decode.launch(model)?;
    statistics.launch(side)?;
    Ok(model.stream.context().synchronize()?)
}

fn main() -> Result {
    let halved = env::args().skip_while(|argument| argument != "--halve").nth(1);
    if let Some(unknown) = halved.as_ref().filter(|halved| KERNELS.iter().all(|(name, _)| name != halved)) {
        return Err(format!("there is no kernel called {unknown}; halve statistics, encode or decode").into());
    }
    let model = Gpu::required();
    let side = model.with_new_stream()?;
    let [statistics, encode, decode] = KERNELS.map(|(name, micros)| -> Result<_> {
        let micros = if halved.as_deref() == Some(name) { micros / 2 } else { micros };
        Ok(Kernel(model.spin_called(name)?.half_width(), Duration::from_micros(micros)))
    });
    let kernels = [statistics?, encode?, decode?];

    let mut times = Vec::with_capacity(STEPS);
    for _ in 0..STEPS {
        let start = Instant::now();
        step(&model, &side, &kernels)?;
        times.push(start.elapsed());
    }
    times.sort();
    println!("{} ns a step", times[STEPS / 2].as_nanos());
    Ok(())
}
