//! Makes this process transparent to signals while it waits for a program.

#[cfg(not(unix))]
pub(crate) use portable::*;
#[cfg(unix)]
pub(crate) use unix::*;

#[cfg(unix)]
mod unix {
    use std::ffi::{c_int, c_void};
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command, ExitStatus};
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
    use std::{io, mem, ptr};

    const RELAYED: [c_int; 7] = [
        libc::SIGHUP,
        libc::SIGINT,
        libc::SIGQUIT,
        libc::SIGTERM,
        libc::SIGUSR1,
        libc::SIGUSR2,
        libc::SIGALRM,
    ];

    /// The program's id; or, before it has one, zero or minus the signal that awaits it.
    static TARGET: AtomicI32 = AtomicI32::new(0);

    /// While it lives, signals sent to this process go to the program instead.
    pub(crate) struct Relay(());

    impl Relay {
        pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            TARGET.store(0, SeqCst);
            for signal in RELAYED {
                handle(signal, relay as *const () as usize);
            }
            let guard = Self(());
            #[cfg(target_os = "linux")]
            die_with_us(command);
            let child = command.spawn()?;
            let pid = child.id() as i32;
            if let early @ ..0 = TARGET.swap(pid, SeqCst) {
                // SAFETY: no pointers; the child has not been waited for, so the id is still its own.
                unsafe { libc::kill(pid, -early) };
            }
            Ok((child, guard))
        }
    }

    impl Drop for Relay {
        fn drop(&mut self) {
            for signal in RELAYED {
                handle(signal, libc::SIG_DFL);
            }
        }
    }

    extern "C" fn relay(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        let Err(pid @ 1..) = TARGET.compare_exchange(0, -signal, SeqCst, SeqCst) else { return };
        // SAFETY: a handler installed with `SA_SIGINFO` is given a valid record.
        let from_kernel = unsafe { (*info).si_pid() } == 0 && unsafe { (*info).si_code } > 0;
        // The terminal sends Ctrl-C and Ctrl-\ to the whole process group, so the program has its own.
        if !(from_kernel && matches!(signal, libc::SIGINT | libc::SIGQUIT)) {
            // SAFETY: `kill` takes no pointers and may be called from a handler.
            unsafe { libc::kill(pid, signal) };
        }
    }

    /// SIGKILL cannot be relayed, and must not leave an orphan holding the GPU.
    #[cfg(target_os = "linux")]
    fn die_with_us(command: &mut Command) {
        use std::os::unix::process::CommandExt;
        // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                Ok(())
            })
        };
    }

    /// Sets a signal's action, unless it is ignored, as under `nohup`: the program must inherit that.
    fn handle(signal: c_int, handler: usize) {
        // SAFETY: zero is a valid `sigaction`, both pointers are to locals, and every handler given
        // to this function has the three-argument form and is async-signal-safe.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = handler;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }

    /// Makes a write past `ulimit -f` an error instead of our death. Unlike `SIG_IGN`, no program inherits it.
    pub(crate) fn survive_file_size_limit() {
        extern "C" fn nothing(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {}
        handle(libc::SIGXFSZ, nothing as *const () as usize);
    }

    /// If a signal ended the program, ends this process with the same one, so that a shell can tell.
    pub(crate) fn die_like(status: ExitStatus) {
        let Some(signal) = status.signal() else { return };
        // SAFETY: the one pointer is to a local. The limit keeps our core dump from replacing the program's.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            #[cfg(target_os = "linux")]
            libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        // The first process of a container is immune to its own signals.
        std::process::exit(128 + signal);
    }
}

#[cfg(not(unix))]
mod portable {
    use std::io;
    use std::process::{Child, Command, ExitStatus};

    pub(crate) struct Relay(());

    impl Relay {
        pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            Ok((command.spawn()?, Self(())))
        }
    }

    pub(crate) fn survive_file_size_limit() {}

    pub(crate) fn die_like(_: ExitStatus) {}
}
