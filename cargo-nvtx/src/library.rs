//! Unpacks the embedded recorder library, in a folder that no other user can write to.

use std::path::PathBuf;

use crate::exit::{Result, fail};

/// The path of the recorder library, which is written if need be.
pub(crate) fn unpack() -> Result<PathBuf> {
    #[cfg(target_os = "linux")]
    if env!("RECORDER_OBSTACLE").is_empty() {
        return linux::unpack();
    }
    fail!("{}", env!("RECORDER_OBSTACLE"))
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::CString;
    use std::fs::{self, DirBuilder};
    use std::hash::{DefaultHasher, Hasher};
    use std::io::{self, Write};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    use std::path::{Path, PathBuf};
    use std::{env, mem};

    use crate::exit::{Result, fail};

    static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));

    const FOLDER_VARIABLE: &str = "NVTX_KIT_CACHE";

    pub(super) fn unpack() -> Result<PathBuf> {
        let mut refusals = String::new();
        for folder in candidates() {
            match unpack_in(&folder) {
                Ok(library) => return Ok(library),
                Err(error) => refusals += &format!("\n  {}: {error}", folder.display()),
            }
        }
        fail!(
            "cannot unpack the recorder; set {FOLDER_VARIABLE} to a private folder that can hold programs{refusals}"
        )
    }

    fn candidates() -> Vec<PathBuf> {
        let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(chosen) = path(FOLDER_VARIABLE) {
            return vec![chosen];
        }
        let cache = path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
        let own =
            [cache, path("XDG_RUNTIME_DIR")].into_iter().flatten().map(|folder| folder.join("cargo-nvtx"));
        own.chain([env::temp_dir().join(format!("cargo-nvtx-{}", user()))]).collect()
    }

    fn unpack_in(folder: &Path) -> io::Result<PathBuf> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let folder = folder.canonicalize()?;
        check_private(&folder)?;
        if forbids_programs(&folder)? {
            return Err(io::Error::other("its file system is mounted noexec"));
        }
        // Named by content, so that two releases can record at once.
        let mut hash = DefaultHasher::new();
        hash.write(LIBRARY);
        let library = folder.join(format!("libnvtx_kit-{:016x}.so", hash.finish()));
        let private =
            fs::symlink_metadata(&library).is_ok_and(|file| file.uid() == user() && file.mode() & 0o022 == 0);
        if !private || fs::read(&library)? != LIBRARY {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(LIBRARY)?;
            file.persist(&library)?;
        }
        Ok(library)
    }

    /// Checks that nobody else could swap the library, by writing to the folder or renaming one above it.
    fn check_private(folder: &Path) -> io::Result<()> {
        for ancestor in folder.ancestors() {
            let found = fs::metadata(ancestor)?;
            let sticky = found.mode() & libc::S_ISVTX != 0 && ancestor != folder;
            if ![0, user()].contains(&found.uid()) || (found.mode() & 0o022 != 0 && !sticky) {
                return Err(io::Error::other(format!("other users can write to {}", ancestor.display())));
            }
        }
        Ok(())
    }

    /// There the library would fail to load, and the program would run unrecorded without a word.
    fn forbids_programs(folder: &Path) -> io::Result<bool> {
        let path = CString::new(folder.as_os_str().as_bytes())?;
        // SAFETY: zero is a valid `statvfs`, and both pointers are to locals.
        let (result, system) = unsafe {
            let mut system: libc::statvfs = mem::zeroed();
            (libc::statvfs(path.as_ptr(), &mut system), system)
        };
        if result == 0 { Ok(system.f_flag & libc::ST_NOEXEC != 0) } else { Err(io::Error::last_os_error()) }
    }

    fn user() -> u32 {
        // SAFETY: it takes nothing and cannot fail.
        unsafe { libc::geteuid() }
    }
}
