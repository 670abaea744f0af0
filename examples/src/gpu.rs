//! A few lines over cudarc and NVRTC.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{self, CompileOptions};

use crate::Result;

/// The first GPU, and a stream on it.
#[derive(Clone, Debug)]
pub struct Gpu {
    /// The stream that the lesson works on.
    pub stream: Arc<CudaStream>,
}

impl Gpu {
    /// Opens the GPU, or says why there is none. Left to itself, cudarc panics over a missing library.
    pub fn open() -> Result<Self> {
        // SAFETY: these only try to load NVIDIA's libraries.
        let (driver, compiler) =
            unsafe { (cudarc::driver::sys::is_culib_present(), nvrtc::sys::is_culib_present()) };
        if !driver {
            return Err("there is no NVIDIA driver (libcuda was not found)".into());
        } else if !compiler {
            return Err("libnvrtc was not found; install the CUDA toolkit".into());
        }
        let context =
            CudaContext::new(0).map_err(|error| format!("the driver found no usable GPU ({error})"))?;
        // SAFETY: the lessons never use a buffer on two streams, which is all that cudarc's events guard.
        unsafe { context.disable_event_tracking() };
        Ok(Self { stream: context.new_stream()? })
    }

    /// The GPU, for a lesson that has nothing to show without one. If there is none, says so and exits.
    pub fn required() -> Self {
        Self::open().unwrap_or_else(|why| {
            eprintln!("This lesson needs a GPU, and {why}. Its output on one is in docs/guide/course.md.");
            std::process::exit(1)
        })
    }

    /// The same GPU with a stream of its own.
    pub fn with_new_stream(&self) -> Result<Self> {
        Ok(Self { stream: self.stream.context().new_stream()? })
    }

    /// Compiles CUDA C++ with line information, and loads one kernel. Tools show its lines as `file`'s.
    pub fn kernel(&self, file: &str, source: &str, name: &str) -> Result<CudaFunction> {
        let options = CompileOptions {
            name: Some(file.into()),
            options: vec!["-lineinfo".into()],
            ..Default::default()
        };
        Ok(self
            .stream
            .context()
            .load_module(nvrtc::compile_ptx_with_opts(source, options)?)?
            .load_function(name)?)
    }

    /// A kernel that takes a known time, loaded and warm.
    pub fn spin(&self) -> Result<Spin> {
        self.spin_called("spin")
    }

    /// The same under another name, so that a report can tell several apart.
    pub fn spin_called(&self, name: &str) -> Result<Spin> {
        let source = include_str!("../kernels/spin.cu").replace("void spin(", &format!("void {name}("));
        let multiprocessors = self.stream.context().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let spin =
            Spin { kernel: self.kernel("spin.cu", &source, name)?, blocks: multiprocessors.try_into()? };
        spin.launch(self, Duration::ZERO)?;
        self.stream.synchronize()?;
        Ok(spin)
    }
}

/// A kernel that does nothing for as long as it is told to, in place of real GPU work.
#[derive(Clone, Debug)]
pub struct Spin {
    kernel: CudaFunction,
    /// One for each multiprocessor. With far fewer, a report would rightly call the kernel too narrow.
    blocks: u32,
}

impl Spin {
    /// The same on half of the GPU, so that there is room for another beside it.
    #[must_use]
    pub fn half_width(self) -> Self {
        Self { blocks: self.blocks.div_ceil(2), ..self }
    }

    /// Submits it, and returns at once.
    pub fn launch(&self, gpu: &Gpu, time: Duration) -> Result {
        let ns = time.as_nanos() as u64;
        // SAFETY: the kernel takes one 64-bit integer, and touches no memory.
        unsafe { gpu.stream.launch_builder(&self.kernel).arg(&ns).launch(threads(self.blocks, 1)) }?;
        Ok(())
    }
}

/// A launch of `count` threads in blocks of `block`, which must divide it.
pub fn threads(count: u32, block: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (count / block, 1, 1), block_dim: (block, 1, 1), shared_mem_bytes: 0 }
}
