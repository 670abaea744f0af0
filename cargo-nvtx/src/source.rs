//! Quotes source files.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::{env, path};

/// The text of a line, counting from 1, if the file is there.
pub(crate) fn line(file: &Path, number: u32) -> Option<String> {
    // The path comes from a report, and could name a pipe or a device.
    fs::metadata(file).ok().filter(|found| found.is_file() && found.len() < 64 << 20)?;
    let line =
        BufReader::new(File::open(file).ok()?).split(b'\n').nth(number.checked_sub(1)? as usize)?.ok()?;
    Some(String::from_utf8_lossy(&line).trim_end().to_owned())
}

/// A path, from the working directory if it lies inside.
pub(crate) fn short(file: &str) -> &str {
    let inside = || file.strip_prefix(env::current_dir().ok()?.to_str()?)?.strip_prefix(path::is_separator);
    inside().unwrap_or(file)
}
