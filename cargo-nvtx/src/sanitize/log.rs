//! Splits Compute Sanitizer's log into records.
//!
//! Its XML has neither the summary nor a fault's surroundings, and is not whole after a crash.

use std::io::{self, BufRead};

const PREFIX: &str = "========= ";

/// Whether a file that starts with these bytes is such a log.
pub(crate) fn is_log(start: &[u8]) -> bool {
    start.starts_with(b"========= COMPUTE-SANITIZER")
}

/// One line that starts at the margin, and the indented ones below it.
#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) headline: String,
    /// Where on the device: one location, or each side of a race.
    pub(super) accesses: Vec<Access>,
    pub(super) details: Vec<String>,
    /// Innermost first.
    pub(super) host: Vec<HostFrame>,
    /// The host stack is that of the kernel's launch, rather than of a failing call or an allocation.
    pub(super) at_launch: bool,
}

#[derive(Debug)]
pub(super) struct Access {
    /// For a race, what was done, such as `write by thread (31,0,0)`.
    pub(super) action: Option<String>,
    /// Innermost first; never empty.
    pub(super) frames: Vec<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct HostFrame {
    pub(super) location: Location,
    pub(super) module: String,
    pub(super) offset: u64,
}

/// A function and, if there is line information, a line in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub(super) struct Location {
    pub(super) function: String,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
}

impl Location {
    /// From `function`, `function+0xa0` or either with ` in file:line`.
    fn parse(text: &str) -> Self {
        // A function that is not inlined is copied for each kernel, whose name is then put before its own.
        let text =
            text.strip_prefix("[clone ").and_then(|rest| rest.split_once(")] ")).map_or(text, |(_, own)| own);
        let located = text
            .rsplit_once(':')
            .and_then(|(rest, line)| Some((rest.split_once(" in ")?, line.parse().ok()?)));
        match located {
            Some(((function, file), line)) => {
                let function = function.rsplit_once("+0x").map_or(function, |(name, _)| name);
                Self { function: function.into(), file: Some(file.into()), line: Some(line) }
            }
            // Without a line, only the offset tells two locations in a function apart.
            None => Self { function: text.into(), file: None, line: None },
        }
    }
}

/// Calls `each` with every record. Lines that are not the sanitizer's are passed over.
pub(super) fn read(log: impl BufRead, mut each: impl FnMut(Record)) -> io::Result<()> {
    let mut open: Option<Record> = None;
    for line in log.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let Some(text) = line.strip_prefix(PREFIX).map(str::trim_end).filter(|text| !text.is_empty()) else {
            continue;
        };
        match &mut open {
            Some(record) if text.starts_with(' ') => record.add(text.trim_start()),
            _ => open.replace(Record::new(text)).into_iter().for_each(&mut each),
        }
    }
    open.into_iter().for_each(each);
    Ok(())
}

impl Record {
    fn new(headline: &str) -> Self {
        let mut record = Self { headline: headline.to_owned(), ..Self::default() };
        if let Some((_, first_side)) = headline.split_once("Race reported between ") {
            record.headline = "Race reported".into();
            record.add(first_side);
        }
        record
    }

    pub(super) fn is_race(&self) -> bool {
        self.accesses.iter().any(|access| access.action.is_some())
    }

    pub(super) fn is_leak(&self) -> bool {
        self.headline.starts_with("Leaked")
    }

    fn add(&mut self, line: &str) {
        if let Some(frame) = line.strip_prefix("Host Frame:") {
            let (location, rest) = frame.rsplit_once("[0x").unwrap_or((frame, ""));
            let (offset, module) = rest.split_once(']').unwrap_or_default();
            self.host.push(HostFrame {
                location: Location::parse(location.trim()),
                module: module.trim_start_matches(" in ").to_owned(),
                offset: u64::from_str_radix(offset, 16).unwrap_or(0),
            });
        } else if let (Some(module), Some(frame)) = (line.strip_prefix("in "), self.host.last_mut()) {
            frame.module = module.to_owned();
        } else if line.starts_with("Saved host backtrace") {
            self.at_launch = line.contains("launch");
        } else if let (Some(frame), Some(access)) =
            (line.strip_prefix("Device Frame:"), self.accesses.last_mut())
        {
            access.frames.push(Location::parse(frame.trim()));
        } else if let Some(location) = line.strip_prefix("at ") {
            self.accesses.push(Access { action: None, frames: vec![Location::parse(location)] });
        } else if let Some(access) = side_of_race(line) {
            self.accesses.push(access);
        } else {
            self.details.push(line.to_owned());
        }
    }
}

/// From `Write Thread (31,0,0) at PLACE`, or `and Read access at PLACE [512 hazards]`.
fn side_of_race(line: &str) -> Option<Access> {
    let (action, location) = line.trim_start_matches("and ").split_once(" at ")?;
    if !action.starts_with("Read ") && !action.starts_with("Write ") {
        return None;
    }
    let action = action.to_lowercase().replace(" thread", " by thread").replace(" access", "");
    let location = location
        .rsplit_once(" [")
        .filter(|(_, count)| count.contains(" hazard"))
        .map_or(location, |(location, _)| location);
    Some(Access { action: Some(action), frames: vec![Location::parse(location)] })
}
