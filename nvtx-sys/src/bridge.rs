//! What NVTX cannot say, between `nvtx` and our own recorder. Other tools never see it.
//!
//! A program and the recorder that `cargo nvtx` loads into it may be different releases. So every
//! struct here starts with its size and only ever grows at its end, and unknown flags and kinds are
//! ignored. The other side's struct may be shorter or longer than ours, so it comes as a raw pointer and
//! is only ever used through its `read`, which gives the fields that it lacks their defaults.
//!
//! A recorder is reached in one of two ways, and both can be live at once:
//!
//! - *Injected*: the library in `NVTX_INJECTION64_PATH` exports [`SYMBOL`]. `nvtx` then speaks
//!   through its [`Table`] in place of the NVTX calls, for the life of the process.
//! - *In process*: `nvtx-profile` attaches a table for the length of a closure.
//!
//! Every call is safe from any thread, inside an allocator and during thread teardown. A call that
//! re-enters the recorder is ignored and returns 0.

use core::mem::offset_of;

/// The injected recorder's export, an [`Entry`].
pub const SYMBOL: &core::ffi::CStr = c"NvtxKitBridge";

/// Starts the injected recorder if need be. Null means that it is not recording.
pub type Entry = unsafe extern "C" fn() -> *const Table;

/// The version of this module's structs.
pub const VERSION: u32 = 1;

/// Copies over `defaults` as much of a struct as both sides have.
///
/// # Safety
/// `theirs` is an aligned `T` of some release, which starts with its size as a `u32`.
#[inline(always)]
unsafe fn read_prefix<T: Copy>(theirs: *const T, mut defaults: T) -> T {
    // SAFETY: the caller promises that many bytes, and a release's size ends at one of its fields.
    unsafe {
        let size = theirs.cast::<u32>().read() as usize;
        if size >= size_of::<T>() {
            return theirs.read();
        }
        (&raw mut defaults).cast::<u8>().copy_from_nonoverlapping(theirs.cast(), size);
    }
    defaults
}

/// Borrowed UTF-8, valid for the length of a call. It may hold NULs.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Text {
    start: *const u8,
    len: usize,
}

impl Text {
    /// No text, which is not the empty text.
    pub const NONE: Self = Self { start: core::ptr::null(), len: 0 };

    /// Borrows `text`.
    #[inline]
    pub const fn new(text: &str) -> Self {
        Self { start: text.as_ptr(), len: text.len() }
    }

    /// The bytes, unless this is [`Text::NONE`].
    ///
    /// # Safety
    /// The string that this was made from outlives `'a`.
    #[inline]
    pub unsafe fn bytes<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: a non-null `start` and `len` came from one `&str`, which the caller keeps alive.
        (!self.start.is_null()).then(|| unsafe { core::slice::from_raw_parts(self.start, self.len) })
    }
}

/// What is the same for every event from one place in the source.
///
/// In version 1 its size counts the padding after `color`, so no later field may use those bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// `size_of::<Site>()`.
    pub size: u32,
    /// A set of `SITE_` flags.
    pub flags: u32,
    /// The domain's name, or none for NVTX's default domain.
    pub domain: Text,
    /// The event's name. For a formatted message, its format string.
    pub name: Text,
    /// The source file, if known.
    pub file: Text,
    /// The source line, or 0.
    pub line: u32,
    /// The category's number within the domain, or 0.
    pub category: u32,
    /// ARGB, or 0.
    pub color: u32,
}

impl Site {
    /// A site that says nothing.
    pub const NONE: Self = Self {
        size: size_of::<Self>() as u32,
        flags: 0,
        domain: Text::NONE,
        name: Text::NONE,
        file: Text::NONE,
        line: 0,
        category: 0,
        color: 0,
    };

    /// A caller's site, completed from [`Site::NONE`].
    ///
    /// # Safety
    /// `site` points to a `Site` of some release.
    #[inline]
    pub unsafe fn read(site: *const Self) -> Self {
        // SAFETY: as the caller promises.
        unsafe { read_prefix(site, Self::NONE) }
    }
}

/// The site was compiled with debug assertions, which suggests an unoptimised build.
pub const SITE_DEBUG_BUILD: u32 = 1;

/// What may differ between events of one site. An event with nothing to add passes null.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Details {
    /// `size_of::<Details>()`.
    pub size: u32,
    /// A `PAYLOAD_` kind.
    pub payload_kind: u32,
    /// The payload's bits.
    pub payload: u64,
    /// Replaces the site's name.
    pub message: Text,
    /// Structured payload, as a JSON object.
    pub fields: Text,
    /// Replaces the site's category, unless 0.
    pub category: u32,
    /// Replaces the site's colour, unless 0.
    pub color: u32,
    /// Unless 0, a number that is unique in the process to one future. On a push it says that the
    /// range is one poll of that future; on a start, that the range spans its life.
    pub task: u64,
}

impl Details {
    /// Details that add nothing.
    pub const NONE: Self = Self {
        size: size_of::<Self>() as u32,
        payload_kind: PAYLOAD_NONE,
        payload: 0,
        message: Text::NONE,
        fields: Text::NONE,
        category: 0,
        color: 0,
        task: 0,
    };

    /// A caller's details, completed from [`Details::NONE`], unless it passed null.
    ///
    /// # Safety
    /// `details` is null, or points to the `Details` of some release.
    #[inline]
    pub unsafe fn read(details: *const Self) -> Option<Self> {
        // SAFETY: as the caller promises.
        (!details.is_null()).then(|| unsafe { read_prefix(details, Self::NONE) })
    }
}

/// A bit of [`Details::task`]: the task is a future only if it is pushed more than once, as a `tracing`
/// span is. Pushed once, it is a plain range.
pub const TASK_IF_REENTERED: u64 = 1 << 62;

/// No payload.
pub const PAYLOAD_NONE: u32 = 0;
/// The bits are a `u64`.
pub const PAYLOAD_UNSIGNED: u32 = 1;
/// The bits are an `i64`.
pub const PAYLOAD_SIGNED: u32 = 2;
/// The bits are an `f64`.
pub const PAYLOAD_FLOAT: u32 = 3;

/// Names the calling thread. The id is ignored.
pub const NAME_THREAD: u32 = 1;
/// Names a category. The id is its number within the domain.
pub const NAME_CATEGORY: u32 = 2;
/// Names a CUDA device. The id is its `CUdevice`.
pub const NAME_DEVICE: u32 = 3;
/// Names a CUDA stream. The id is its `CUstream`.
pub const NAME_STREAM: u32 = 4;
/// Names a CUDA context. The id is its `CUcontext`.
pub const NAME_CONTEXT: u32 = 5;
/// Names a CUDA event. The id is its `CUevent`.
pub const NAME_EVENT: u32 = 6;
/// Names any other resource. The id is its address or handle.
pub const NAME_RESOURCE: u32 = 7;

/// A recorder. Site ids and names last for the process, across captures and across `fork`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Table {
    /// `size_of::<Table>()`.
    pub size: u32,
    /// The recorder's [`VERSION`].
    pub version: u32,
    /// Gives a site its id; equal sites get the same one. After 0, drop the event and ask again next time.
    pub site: unsafe extern "C" fn(site: *const Site) -> u32,
    /// Opens a range on this thread and returns a token for `pop`. After 0, do not pop.
    pub push: unsafe extern "C" fn(site: u32, details: *const Details) -> u32,
    /// Closes this thread's innermost range in the site's domain, unless the token is from a capture
    /// that has ended. Of the details only the payload and the fields count, and they join the push's.
    pub pop: unsafe extern "C" fn(site: u32, token: u32, details: *const Details),
    /// Records an instant.
    pub mark: unsafe extern "C" fn(site: u32, details: *const Details),
    /// Opens a range that any thread may end. After 0, do not end it.
    pub start: unsafe extern "C" fn(site: u32, details: *const Details) -> u64,
    /// Ends what `start` opened. Its details count as those of a `pop` do.
    pub end: unsafe extern "C" fn(range: u64, details: *const Details),
    /// Records a value of the counter that the site names.
    pub counter: unsafe extern "C" fn(site: u32, payload_kind: u32, payload: u64),
    /// Names something of a `NAME_` kind, in a domain if it has one.
    pub name: unsafe extern "C" fn(kind: u32, domain: Text, id: u64, name: Text),
    /// Present if the recorder records only now and then. While it gives true, events need not be sent. Names must.
    pub is_paused: Option<extern "C" fn() -> bool>,
}

impl Table {
    /// A recorder that records nothing.
    pub const NONE: Self = {
        extern "C" fn site(_: *const Site) -> u32 {
            0
        }
        extern "C" fn push(_: u32, _: *const Details) -> u32 {
            0
        }
        extern "C" fn pop(_: u32, _: u32, _: *const Details) {}
        extern "C" fn mark(_: u32, _: *const Details) {}
        extern "C" fn start(_: u32, _: *const Details) -> u64 {
            0
        }
        extern "C" fn end(_: u64, _: *const Details) {}
        extern "C" fn counter(_: u32, _: u32, _: u64) {}
        extern "C" fn name(_: u32, _: Text, _: u64, _: Text) {}
        Self {
            size: size_of::<Self>() as u32,
            version: VERSION,
            site,
            push,
            pop,
            mark,
            start,
            end,
            counter,
            name,
            is_paused: None,
        }
    };

    /// A recorder's table, in which the functions that it lacks do nothing. One that cannot even push and
    /// pop is of less use than the recorder's NVTX calls, and gives `None`.
    ///
    /// # Safety
    /// `table` points to the `Table` of some release.
    pub unsafe fn read(table: *const Self) -> Option<Self> {
        // SAFETY: as the caller promises.
        let table = unsafe { read_prefix(table, Self::NONE) };
        (table.size as usize >= offset_of!(Self, mark)).then_some(table)
    }
}
