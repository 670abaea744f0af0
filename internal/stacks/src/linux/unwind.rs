//! Walks a copied stack by the unwind tables, so that frame pointers are not needed.

use framehop::{CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module};
use framehop::{UnwindRegsNative, Unwinder as _, UnwinderNative};
use nvtx_trace::Interner;
use object::{Object, ObjectSection};

pub(super) use self::arch::{REGISTER_COUNT, REGISTER_MASK};
use super::image::{Bytes, Elf, Images, Place, Space};

const MOST_FRAMES: usize = 256;

/// With this many steps stored, new paths keep their innermost frames alone.
const MOST_STEPS: usize = 1_000_000;

/// A thread's registers and the top of its stack.
pub(super) struct Snapshot {
    pub(super) registers: Registers,
    pub(super) stack: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) pc: u64,
    pub(super) sp: u64,
    /// The frame pointer and the link register, which `/proc` does not give.
    pub(super) frame: Option<(u64, u64)>,
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use super::{Registers, UnwindRegsNative};

    /// `rbp`, `rsp` and `rip`.
    pub(in super::super) const REGISTER_MASK: u64 = 0b111 << 6;
    pub(in super::super) const REGISTER_COUNT: usize = 3;

    impl Registers {
        pub(in super::super) fn from_perf([fp, sp, pc]: [u64; REGISTER_COUNT]) -> Self {
            Self { pc, sp, frame: Some((fp, 0)) }
        }
    }

    pub(super) fn native(pc: u64, sp: u64, (fp, _): (u64, u64)) -> UnwindRegsNative {
        UnwindRegsNative::new(pc, sp, fp)
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use framehop::aarch64::PtrAuthMask;

    use super::{ADDRESS_BITS, Registers, UnwindRegsNative};

    /// `x29`, `x30`, `sp` and `pc`.
    pub(in super::super) const REGISTER_MASK: u64 = 0b1111 << 29;
    pub(in super::super) const REGISTER_COUNT: usize = 4;

    impl Registers {
        pub(in super::super) fn from_perf([fp, lr, sp, pc]: [u64; REGISTER_COUNT]) -> Self {
            Self { pc, sp, frame: Some((fp, lr)) }
        }
    }

    pub(super) fn native(_pc: u64, sp: u64, (fp, lr): (u64, u64)) -> UnwindRegsNative {
        UnwindRegsNative::new_with_ptr_auth_mask(PtrAuthMask(ADDRESS_BITS), lr, sp, fp)
    }
}

/// The bits of a return address that are not a signature.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

/// One image's unwind tables, at the addresses that the linker gave them.
#[derive(Default)]
pub(super) struct Tables(UnwinderNative<Bytes, MayAllocateDuringUnwind>);

impl Tables {
    pub(super) fn new(elf: &Elf<'_>, bytes: &Bytes) -> Self {
        let addresses =
            |name| elf.section_by_name(name).map(|s| s.address()..s.address().saturating_add(s.size()));
        let data = |name| bytes.part(elf.section_by_name(name)?.file_range()?);
        let sections = ExplicitModuleSectionInfo {
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        let mut tables = Self::default();
        tables.0.add_module(Module::new(String::new(), 0..u64::MAX, 0, sections));
        tables
    }
}

/// A call path: the id of its innermost [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Path(pub(super) u32);

impl Path {
    /// The empty path, outside a thread's first function.
    pub(super) const ROOT: Self = Self(u32::MAX);
    /// Stands for the outer frames of a stack that could not be walked to its end.
    pub(super) const CUT: Self = Self(u32::MAX - 1);
    /// The path of a sleep whose stack was never copied.
    pub(super) const UNSEEN: Self = Self(u32::MAX - 2);
}

/// One frame, and the path of its caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Step {
    place: Option<Place>,
    caller: Path,
}

#[derive(Default)]
pub(super) struct Unwinder {
    steps: Interner<Step>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// For code without tables: it follows frame pointers.
    fallback: Tables,
    /// The stack being walked, innermost first.
    frames: Vec<Option<Place>>,
}

impl Unwinder {
    pub(super) fn unwind(&mut self, snapshot: &Snapshot, space: &Space, images: &Images) -> Path {
        self.frames.clear();
        let stack = Stack { snapshot, space, images };
        let Registers { pc, sp, frame } = snapshot.registers;
        // A frame pointer of 1 leads nowhere, where 0 would mean the outermost frame.
        let mut registers = arch::native(pc, sp, frame.unwrap_or((1, 1)));
        let mut whole = self.walk(&stack, FrameAddress::from_instruction_pointer(pc), &mut registers)
            || frame.is_none() && self.search(&stack, registers.sp());
        if self.steps.as_slice().len() >= MOST_STEPS {
            whole = false;
            self.frames.truncate(if self.steps.as_slice().len() < 2 * MOST_STEPS { 4 } else { 1 });
        }
        let outermost = if whole { Path::ROOT } else { Path::CUT };
        self.frames
            .iter()
            .rev()
            .fold(outermost, |caller, &place| Path(self.steps.intern(Step { place, caller })))
    }

    /// Adds frames from `address` outwards, and says whether it reached the outermost.
    fn walk(
        &mut self,
        stack: &Stack<'_>,
        mut address: FrameAddress,
        registers: &mut UnwindRegsNative,
    ) -> bool {
        while self.frames.len() < MOST_FRAMES {
            let place = stack.space.place(address.address_for_lookup(), stack.images);
            self.frames.push(place);
            let code = place.and_then(|place| Some((place.address, stack.images[place.image].code()?)));
            // A place is already inside the call instruction, and the unwinder steps back by itself.
            let (tables, linked) = match code {
                Some((linked, code)) if address.is_return_address() => {
                    (&code.tables, FrameAddress::from_return_address(linked + 1).unwrap_or(address))
                }
                Some((linked, code)) => (&code.tables, FrameAddress::from_instruction_pointer(linked)),
                None => (&self.fallback, address),
            };
            match tables
                .0
                .unwind_frame(linked, registers, &mut self.cache, &mut |at| stack.word(at).ok_or(()))
            {
                Ok(None) => return code.is_some(),
                Ok(Some(caller)) => match stack.return_address(caller) {
                    Some(caller) => address = caller,
                    None => return false,
                },
                Err(_) => return false,
            }
        }
        false
    }

    /// Carries on a walk that stopped for want of the frame pointer, by looking above `sp` for a
    /// saved frame pointer and return address from which the rest of the stack unwinds cleanly.
    fn search(&mut self, stack: &Stack<'_>, sp: u64) -> bool {
        let known = self.frames.len();
        for at in (sp..sp.saturating_add(4096)).step_by(8) {
            if let Some(fp) = stack.word(at)
                && let Some(caller) = stack.word(at + 8).and_then(|word| stack.return_address(word))
                && self.walk(
                    stack,
                    caller,
                    &mut arch::native(caller.address(), at + 16, (fp, caller.address())),
                )
                && self.frames.len() > known + 2
            {
                return true;
            }
            self.frames.truncate(known);
        }
        false
    }

    /// The places on a path, innermost first, and what lies beyond them.
    pub(super) fn places(&self, mut path: Path) -> (Vec<Option<Place>>, Path) {
        let mut places = Vec::new();
        while let Some(step) = self.steps.as_slice().get(path.0 as usize) {
            places.push(step.place);
            path = step.caller;
        }
        (places, path)
    }
}

struct Stack<'a> {
    snapshot: &'a Snapshot,
    space: &'a Space,
    images: &'a Images,
}

impl Stack<'_> {
    fn word(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.snapshot.registers.sp)?;
        self.snapshot.stack.get(offset as usize..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }

    fn return_address(&self, word: u64) -> Option<FrameAddress> {
        FrameAddress::from_return_address(word & ADDRESS_BITS).filter(|at| self.space.is_code(at.address()))
    }
}
