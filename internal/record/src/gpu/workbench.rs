//! The operations whose cost `cargo nvtx` measures with and without the recorder, as safe calls.
//!
//! It is for a short process of its own, so what it allocates lasts until that ends.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use nvtx_journal::Callsite;

use super::driver::{self, Context, Driver};
use crate::callsites::{self, CallsiteId};
use crate::events;
use crate::os::Library;

/// A stream, an event, a module, a function or a graph.
type Handle = usize;

const KERNELS: &str = concat!(include_str!("workbench.ptx"), "\0");
const CU_STREAM_NON_BLOCKING: u32 = 1;
const CU_STREAM_CAPTURE_MODE_THREAD_LOCAL: u32 = 1;
const CU_EVENT_DISABLE_TIMING: u32 = 2;
const CU_MEM_ATTACH_GLOBAL: u32 = 1;
const CU_DEVICE_CPU: c_int = -1;
const WARP_THREADS: u32 = 32;
const SHORT_KERNEL_CYCLES: u64 = 3000;
/// About 20 ms, after which a held stream goes on even if the host has not released it.
const LONGEST_HOLD_CYCLES: u64 = 40_000_000;

super::functions! {
    struct Functions {
        set_current = c"cuCtxSetCurrent" fn(Context);
        current = c"cuCtxGetCurrent" fn(&mut Context);
        load_module = c"cuModuleLoadData" fn(&mut Handle, *const u8);
        function = c"cuModuleGetFunction" fn(&mut Handle, Handle, *const c_char);
        new_stream = c"cuStreamCreate" fn(&mut Handle, u32);
        new_event = c"cuEventCreate" fn(&mut Handle, u32);
        allocate = c"cuMemAlloc_v2" fn(&mut usize, usize);
        allocate_pinned = c"cuMemAllocHost_v2" fn(&mut *mut u32, usize);
        allocate_managed = c"cuMemAllocManaged" fn(&mut *mut u8, usize, u32);
        prefetch = c"cuMemPrefetchAsync" fn(*mut u8, usize, c_int, Handle);
        device = c"cuCtxGetDevice" fn(&mut c_int);
        launch = c"cuLaunchKernel" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const u64, *const c_void);
        upload = c"cuMemcpyHtoDAsync_v2" fn(usize, *const u32, usize, Handle);
        record = c"cuEventRecord" fn(Handle, Handle);
        wait_event = c"cuStreamWaitEvent" fn(Handle, Handle, u32);
        elapsed = c"cuEventElapsedTime" fn(&mut f32, Handle, Handle);
        synchronize = c"cuStreamSynchronize" fn(Handle);
        begin_capture = c"cuStreamBeginCapture_v2" fn(Handle, u32);
        end_capture = c"cuStreamEndCapture" fn(Handle, &mut Handle);
        instantiate = c"cuGraphInstantiateWithFlags" fn(&mut Handle, Handle, u64);
        launch_graph = c"cuGraphLaunch" fn(Handle, Handle);
        destroy_graph = c"cuGraphExecDestroy" fn(Handle);
    }
}

/// An executable graph that a [`Workbench`] captured.
#[derive(Debug)]
pub struct Graph<'a> {
    bench: &'a Workbench,
    handle: Handle,
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle, and CUDA lets a launch that is under way finish.
        self.bench.note(unsafe { (self.bench.cuda.destroy_graph)(self.handle) });
    }
}

/// [`Workbench::MOST_BYTES`] of managed memory. Each operation waits until it is done.
#[derive(Debug)]
pub struct Managed<'a> {
    bench: &'a Workbench,
    start: *mut u8,
    device: c_int,
}

impl Managed<'_> {
    /// Writes all of it on the host.
    pub fn write_on_host(&self) {
        // SAFETY: the memory is that long and is never freed, and the GPU is done with it.
        unsafe { std::hint::black_box(self.start).write_bytes(1, Workbench::MOST_BYTES) };
    }

    /// Changes all of it on the GPU.
    pub fn write_on_gpu(&self) {
        let grid = [(Workbench::MOST_BYTES / 4 / 256) as u32, 256];
        // SAFETY: the kernel takes an address, and there is a word there for each thread.
        unsafe {
            self.bench.launch_kernel(self.bench.increment, grid, &[&(self.start.expose_provenance() as u64)])
        };
        self.bench.synchronize();
    }

    /// Moves all of it to the GPU, or else to the host.
    pub fn prefetch(&self, to_gpu: bool) {
        let (bench, target) = (self.bench, if to_gpu { self.device } else { CU_DEVICE_CPU });
        // SAFETY: the memory is that long, and is never freed.
        bench.note(unsafe { (bench.cuda.prefetch)(self.start, Workbench::MOST_BYTES, target, bench.stream) });
        bench.synchronize();
    }
}

/// Two streams, a few kernels and some memory on one GPU, for the thread that opened it.
///
/// An operation returns nothing, so that a timed loop holds nothing else. [`outcome`](Self::outcome)
/// gives the first error.
#[derive(Debug)]
pub struct Workbench {
    driver: &'static Driver,
    cuda: Functions,
    context: Context,
    multiprocessors: u32,
    stream: Handle,
    other_stream: Handle,
    untimed_event: Handle,
    timed_events: [Handle; 2],
    spin: Handle,
    hold: Handle,
    increment: Handle,
    device_memory: usize,
    /// The source of uploads. Its first word is the flag that ends a hold.
    pinned: *mut u32,
    site: CallsiteId,
    first_error: Cell<u32>,
}

impl Workbench {
    /// The name of the kernel that is launched.
    pub const KERNEL: &str = "spin";
    /// The most that [`upload`](Self::upload) copies.
    pub const MOST_BYTES: usize = 8 << 20;

    /// Initialises CUDA, and prepares the GPU with this UUID.
    pub fn open(uuid: [u8; 16]) -> Result<Self, String> {
        let driver = driver::initialized()?;
        let cuda = Functions::load(Library::open(Path::new("libcuda.so.1"), true)?)
            .map_err(|why| format!("NVIDIA's driver is too old: {why}"))?;
        let (context, multiprocessors) = driver.use_device(uuid)?;
        let make = |create: &dyn Fn(&mut Handle) -> u32| {
            let mut handle = 0;
            driver.check(create(&mut handle)).map(|()| handle)
        };
        // SAFETY: each call writes only its first argument, and every text ends in a NUL.
        unsafe {
            let module = make(&|module| (cuda.load_module)(module, KERNELS.as_ptr()))?;
            let kernel = |name: &CStr| make(&|kernel| (cuda.function)(kernel, module, name.as_ptr()));
            let stream = || make(&|stream| (cuda.new_stream)(stream, CU_STREAM_NON_BLOCKING));
            let event = |flags| make(&|event| (cuda.new_event)(event, flags));
            let mut pinned = ptr::null_mut();
            driver.check((cuda.allocate_pinned)(&mut pinned, Self::MOST_BYTES))?;
            Ok(Self {
                stream: stream()?,
                other_stream: stream()?,
                untimed_event: event(CU_EVENT_DISABLE_TIMING)?,
                timed_events: [event(0)?, event(0)?],
                spin: kernel(c"spin")?,
                hold: kernel(c"hold")?,
                increment: kernel(c"increment")?,
                device_memory: make(&|memory| (cuda.allocate)(memory, Self::MOST_BYTES))?,
                site: callsites::register(|| Callsite { name: b"range".to_vec(), ..Callsite::default() }),
                first_error: Cell::new(0),
                driver,
                cuda,
                context,
                multiprocessors,
                pinned,
            })
        }
    }

    /// The first error of any operation so far.
    pub fn outcome(&self) -> Result<(), String> {
        self.driver.check(self.first_error.get())
    }

    fn note(&self, result: u32) {
        if self.first_error.get() == 0 {
            self.first_error.set(result);
        }
    }

    /// Opens and closes a range.
    pub fn range(&self) {
        events::pop(self.site, events::push(self.site, None), None);
    }

    /// Makes a call that is recorded and does nearly nothing.
    pub fn cheap_call(&self) {
        // SAFETY: the context is never released.
        self.note(unsafe { (self.cuda.set_current)(self.context) });
    }

    /// Makes a call that only reads state.
    pub fn read_state(&self) {
        // SAFETY: it only writes the context.
        self.note(unsafe { (self.cuda.current)(&mut 0) });
    }

    /// Launches one block that ends at once.
    pub fn launch_tiny(&self) {
        // SAFETY: the kernel takes a count of cycles.
        unsafe { self.launch_kernel(self.spin, [1, WARP_THREADS], &[&0]) };
    }

    /// Launches a block on each multiprocessor, for about 2 µs. Tracing slows a kernel of one block
    /// differently, and real kernels are wide.
    pub fn launch_short(&self) {
        // SAFETY: the kernel takes a count of cycles.
        unsafe {
            self.launch_kernel(self.spin, [self.multiprocessors, WARP_THREADS], &[&SHORT_KERNEL_CYCLES])
        };
    }

    /// # Safety
    /// The parameters are those that the kernel takes.
    unsafe fn launch_kernel(&self, kernel: Handle, [blocks, threads]: [u32; 2], parameters: &[&u64]) {
        let parameters = parameters.as_ptr().cast();
        // SAFETY: as the caller promises. The driver copies the parameters before it returns.
        self.note(unsafe {
            (self.cuda.launch)(kernel, blocks, 1, 1, threads, 1, 1, 0, self.stream, parameters, ptr::null())
        });
    }

    /// Queues a copy from pinned memory.
    pub fn upload(&self, bytes: usize) {
        let bytes = bytes.min(Self::MOST_BYTES);
        // SAFETY: both allocations are that long, and are never freed.
        self.note(unsafe { (self.cuda.upload)(self.device_memory, self.pinned, bytes, self.stream) });
    }

    /// Records an event, and has the other stream wait for it.
    pub fn record_and_wait(&self) {
        // SAFETY: the handles are never destroyed.
        unsafe {
            self.note((self.cuda.record)(self.untimed_event, self.stream));
            self.note((self.cuda.wait_event)(self.other_stream, self.untimed_event, 0));
        }
    }

    /// Waits for all that was queued.
    pub fn synchronize(&self) {
        // SAFETY: the stream is never destroyed.
        self.note(unsafe { (self.cuda.synchronize)(self.stream) });
    }

    /// Holds the stream back while `queue` fills it. Returns the nanoseconds that the GPU then takes.
    pub fn gpu_ns(&self, queue: impl FnOnce()) -> f64 {
        let ([start, end], mut ms) = (self.timed_events, 0.0);
        // SAFETY: the flag is in pinned memory that is never freed, which the GPU sees at the same address.
        // The kernel takes a count of cycles and that address.
        unsafe {
            self.pinned.write_volatile(0);
            self.launch_kernel(
                self.hold,
                [1, WARP_THREADS],
                &[&LONGEST_HOLD_CYCLES, &(self.pinned.expose_provenance() as u64)],
            );
            self.note((self.cuda.record)(start, self.stream));
            queue();
            self.note((self.cuda.record)(end, self.stream));
            self.pinned.write_volatile(1);
            self.synchronize();
            self.note((self.cuda.elapsed)(&mut ms, start, end));
        }
        f64::from(ms) * 1e6
    }

    /// Makes a graph of what `queue` submits.
    pub fn capture(&self, queue: impl FnOnce()) -> Result<Graph<'_>, String> {
        let (mut graph, mut executable) = (0, 0);
        // SAFETY: the calls write only through their references, and a graph is used only if it was made.
        unsafe {
            self.driver.check((self.cuda.begin_capture)(self.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))?;
            queue();
            self.driver.check((self.cuda.end_capture)(self.stream, &mut graph))?;
            self.driver.check((self.cuda.instantiate)(&mut executable, graph, 0))?;
        }
        Ok(Graph { bench: self, handle: executable })
    }

    /// Allocates managed memory.
    pub fn managed(&self) -> Result<Managed<'_>, String> {
        let (mut start, mut device) = (ptr::null_mut(), 0);
        // SAFETY: the calls write only through their references.
        unsafe {
            self.driver.check((self.cuda.device)(&mut device))?;
            self.driver.check((self.cuda.allocate_managed)(
                &mut start,
                Self::MOST_BYTES,
                CU_MEM_ATTACH_GLOBAL,
            ))?;
        }
        Ok(Managed { bench: self, start, device })
    }

    /// Launches a graph.
    pub fn replay(&self, graph: &Graph<'_>) {
        // SAFETY: the graph is alive, and the stream is never destroyed.
        self.note(unsafe { (self.cuda.launch_graph)(graph.handle, self.stream) });
    }
}
