//! A copy of a thread's registers and the top of its stack, and what differs between processors in it.

pub(super) use self::arch::{REGISTER_MASK, from_perf, to_native};

/// The most of a stack that is copied.
pub(super) const STACK_BYTES: usize = 32 << 10;

/// The bits of a return address that are not a signature.
pub(super) const ADDRESS_BITS: u64 = (1 << 48) - 1;

pub(super) struct Snapshot {
    pub(super) registers: Registers,
    /// From the stack pointer upwards.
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
    use framehop::UnwindRegsNative;

    use super::Registers;

    /// `rbp`, `rsp` and `rip`.
    pub(in super::super) const REGISTER_MASK: u64 = 0b111 << 6;

    /// From the registers that [`REGISTER_MASK`] asks for.
    pub(in super::super) fn from_perf(registers: &[u64]) -> Option<Registers> {
        let &[fp, sp, pc] = registers else { return None };
        Some(Registers { pc, sp, frame: Some((fp, 0)) })
    }

    pub(in super::super) fn to_native(pc: u64, sp: u64, (fp, _): (u64, u64)) -> UnwindRegsNative {
        UnwindRegsNative::new(pc, sp, fp)
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use framehop::UnwindRegsNative;
    use framehop::aarch64::PtrAuthMask;

    use super::{ADDRESS_BITS, Registers};

    /// `x29`, `x30`, `sp` and `pc`.
    pub(in super::super) const REGISTER_MASK: u64 = 0b1111 << 29;

    /// From the registers that [`REGISTER_MASK`] asks for.
    pub(in super::super) fn from_perf(registers: &[u64]) -> Option<Registers> {
        let &[fp, lr, sp, pc] = registers else { return None };
        Some(Registers { pc, sp, frame: Some((fp, lr)) })
    }

    pub(in super::super) fn to_native(_pc: u64, sp: u64, (fp, lr): (u64, u64)) -> UnwindRegsNative {
        UnwindRegsNative::new_with_ptr_auth_mask(PtrAuthMask(ADDRESS_BITS), lr, sp, fp)
    }
}
