//! Passes signals on to a program while this process waits for it, and cleans up on those that come later.

#[cfg(not(unix))]
pub(crate) use portable::*;
#[cfg(unix)]
pub(crate) use unix::*;

#[cfg(unix)]
mod unix {
    use std::ffi::{CString, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::{Child, Command, ExitStatus};
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
    use std::{io, mem, ptr};

    /// The signals that users and schedulers send, all of which end a process by default.
    const HANDLED: [c_int; 7] = [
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
            handle_all(relay as *const () as usize);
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
            handle_all(libc::SIG_DFL);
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

    /// The file and the folder that [`RemoveOnSignal`] removes.
    static TO_REMOVE: OnceLock<[CString; 2]> = OnceLock::new();

    /// While it lives, a signal that ends this process first removes a file and its folder.
    pub(crate) struct RemoveOnSignal(());

    impl RemoveOnSignal {
        /// The folder must hold nothing else. A process can do this for one file only.
        pub(crate) fn file_and_folder(file: &Path) -> Option<Self> {
            let c_path = |path: &Path| CString::new(path.as_os_str().as_bytes()).ok();
            TO_REMOVE.set([c_path(file)?, c_path(file.parent()?)?]).ok()?;
            handle_all(remove_and_die as *const () as usize);
            Some(Self(()))
        }
    }

    impl Drop for RemoveOnSignal {
        fn drop(&mut self) {
            handle_all(libc::SIG_DFL);
        }
    }

    extern "C" fn remove_and_die(signal: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the strings are never freed, and each call is async-signal-safe. The raised signal is
        // blocked until this handler returns, and then has its default action.
        unsafe {
            if let Some([file, folder]) = TO_REMOVE.get() {
                libc::unlink(file.as_ptr());
                libc::rmdir(folder.as_ptr());
            }
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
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

    fn handle_all(handler: usize) {
        for signal in HANDLED {
            handle(signal, handler);
        }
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
    use std::path::Path;
    use std::process::{Child, Command, ExitStatus};

    pub(crate) struct Relay(());

    impl Relay {
        pub(crate) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
            Ok((command.spawn()?, Self(())))
        }
    }

    pub(crate) struct RemoveOnSignal(());

    impl RemoveOnSignal {
        pub(crate) fn file_and_folder(_: &Path) -> Option<Self> {
            Some(Self(()))
        }
    }

    pub(crate) fn survive_file_size_limit() {}

    pub(crate) fn die_like(_: ExitStatus) {}
}
