//! How devices, ranges and kernels are named in a sentence.

use nvtx_analysis::Site;
use nvtx_analysis::index::{FOLD_LIMIT, function_name};
use nvtx_analysis::tables::{Device, Frame};

use super::units::count;

/// How many folded names are spelt out.
const MOST_FOLDED_NAMES: usize = 3;
/// A function with a longer name is shortened in sentences.
const LONGEST_FUNCTION: usize = 100;

/// A device's product name, with whatever tells it from the others.
pub(crate) fn device_name(devices: &[Device], index: usize) -> String {
    let device = &devices[index];
    let name = device.name.as_deref().unwrap_or("GPU");
    if devices.len() == 1 {
        return name.to_owned();
    }
    let hosts_differ = devices.iter().any(|other| other.host != device.host);
    let host = device.host.as_ref().filter(|_| hosts_differ).map(|host| format!(" of {host}"));
    let rank = device.rank.map(|rank| format!("rank {rank}, "));
    format!("{name} ({}device {}{})", rank.unwrap_or_default(), device.id, host.unwrap_or_default())
}

/// The first of some devices that behave alike, with a word on the others.
pub(crate) fn group_name(devices: &[Device], group: &[usize]) -> String {
    let name = device_name(devices, group[0]);
    match group.len() as u64 - 1 {
        0 => name,
        1 => format!("{name}, and 1 GPU like it"),
        others => format!("{name}, and {} GPUs like it", count(others)),
    }
}

/// ` in load (src/data.rs:12)`, with its leading space.
pub(crate) fn in_range_at(range: &Site) -> String {
    format!(" in {range}{}", bracketed(range.location()))
}

/// ` in augment (src/data.rs:88), inside load`, with its leading space. The place is the range's if the
/// function has no source line.
pub(crate) fn in_function_at(function: &Frame, range: Option<&Site>) -> String {
    let (name, location) = (function_in_sentence(function), function.location());
    match range {
        Some(range) if range.name == name => {
            format!(" in {name}{}", bracketed(location.or(range.location())))
        }
        Some(range) if location.is_none() => {
            format!(" in {name}, inside {range}{}", bracketed(range.location()))
        }
        Some(range) => format!(" in {name}{}, inside {range}", bracketed(location)),
        None => format!(" in {name}{}", bracketed(location)),
    }
}

/// A function's name, or only its last part if its types and parameters would swamp a sentence.
pub(super) fn function_in_sentence(frame: &Frame) -> &str {
    let short = Some(function_name(&frame.function)).filter(|short| !short.is_empty());
    short.filter(|_| frame.function.len() > LONGEST_FUNCTION).unwrap_or(&frame.function)
}

/// ` (text)`, or nothing.
pub(super) fn bracketed(text: Option<String>) -> String {
    text.map(|text| format!(" ({text})")).unwrap_or_default()
}

/// Says that each of these stands for many names. None if there are none.
pub(crate) fn folded_names(names: &[String]) -> Option<String> {
    let subject = match names {
        [] => return None,
        [only] => only.clone(),
        _ if names.len() <= MOST_FOLDED_NAMES => format!("Each of {}", names.join(", ")),
        _ => {
            let (named, others) = names.split_at(MOST_FOLDED_NAMES);
            format!("Each of {} and {} more", named.join(", "), count(others.len() as u64))
        }
    };
    Some(format!("{subject} stands for more than {} names.", count(FOLD_LIMIT as u64)))
}

/// The command that looks inside a kernel, quoted for a shell. None if it has no name.
pub(crate) fn ncu_command(kernel: &str) -> Option<String> {
    let name = function_name(kernel);
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let quoted = if is_plain { name.to_owned() } else { format!("'{}'", name.replace('\'', r"'\''")) };
    (!name.is_empty()).then(|| format!("cargo nvtx ncu --kernel {quoted}"))
}

/// The words with a capital first letter.
pub(crate) fn capitalised(words: &str) -> String {
    let mut chars = words.chars();
    chars.next().map(|first| first.to_uppercase().chain(chars).collect()).unwrap_or_default()
}

/// Whether a viewer acts on a character and does not show it: a control, or one that reorders the text around it.
pub(crate) fn is_obeyed(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
