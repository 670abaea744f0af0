//! Chooses among the copies of CUPTI that a machine has.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::cupti::{self, Cupti};
use super::{Refusal, nvml, search, subscription};
use crate::lock;

/// The major releases that we know, newest first.
const MAJORS: [u32; 2] = [13, 12];

/// Each file that has been loaded, since none can be unloaded.
static OPENED: Mutex<BTreeMap<PathBuf, &'static Cupti>> = Mutex::new(BTreeMap::new());

/// Finds a CUPTI that works with a driver of this CUDA version, and for its GPUs. With no driver, some releases
/// crash in any call, so it takes the first that loads.
pub(super) fn choose(driver_version: Option<u32>) -> Result<&'static Cupti, String> {
    if let Some(cupti) = cupti::loaded() {
        return Ok(cupti);
    }
    let named = env::var_os("NVTX_KIT_CUPTI").filter(|path| !path.is_empty()).map(PathBuf::from);
    let files = match &named {
        Some(file) => vec![file.clone()],
        None => candidates(driver_version.map_or(u32::MAX, |version| version / 1000))?,
    };
    let gpus = if files.len() > 1 && driver_version.is_some() { nvml::capabilities() } else { Vec::new() };
    let (mut first_error, mut last_resorts) = (None, Vec::new());
    let mut keep_error = |why| _ = first_error.get_or_insert(why);
    for file in &files {
        match open(file) {
            Ok(cupti) if driver_version.is_none() => return Ok(cupti::set_loaded(cupti)),
            Ok(cupti) if !gpus.iter().all(|&gpu| cupti.supports_capability(gpu)) => last_resorts.push(cupti),
            Ok(cupti) => match try_out(cupti) {
                Ok(cupti) => return Ok(cupti),
                Err(why) => keep_error(why),
            },
            Err(why) if named.is_some() => {
                keep_error(format!("NVTX_KIT_CUPTI names no CUPTI that loads ({why})"))
            }
            Err(why) => keep_error(format!("{} does not load ({why})", file.display())),
        }
    }
    let last_resort = last_resorts.into_iter().find_map(|cupti| try_out(cupti).map_err(&mut keep_error).ok());
    last_resort.ok_or(first_error.unwrap_or_default())
}

fn open(file: &Path) -> Result<&'static Cupti, String> {
    let mut opened = lock(&OPENED);
    if let Some(cupti) = opened.get(file) {
        return Ok(cupti);
    }
    let cupti = Box::leak(Box::new(Cupti::open(file)?));
    Ok(opened.entry(file.to_owned()).or_insert(cupti))
}

/// Settles on this one if the driver takes it. If another client holds the driver, no other would do better.
fn try_out(cupti: &'static Cupti) -> Result<&'static Cupti, String> {
    match subscription::ensure(cupti) {
        Ok(_) | Err(Refusal::Taken) => Ok(cupti::set_loaded(cupti)),
        Err(Refusal::Unavailable(why)) => Err(why),
    }
}

/// The files of the releases that we know and that are no newer than `newest`, likeliest first. There is at least one.
fn candidates(newest: u32) -> Result<Vec<PathBuf>, String> {
    let majors: Vec<_> = MAJORS.into_iter().filter(|&major| major <= newest).collect();
    let Some(&wanted) = majors.first() else {
        return Err(format!(
            "the driver supports only CUDA {newest}, and CUPTI 12 needs driver 525 or later"
        ));
    };
    let files = search::files(&majors);
    if !files.is_empty() {
        return Ok(files);
    }
    let package = if wanted == 12 { "nvidia-cuda-cupti-cu12" } else { "'nvidia-cuda-cupti<14'" };
    let cure = format!("install the CUDA {wanted} toolkit or `pip install {package}`");
    let newer: Vec<_> = (wanted + 1..wanted + 5).collect();
    Err(match search::files(&newer).first() {
        Some(file) if wanted < MAJORS[0] => format!("{} is newer than the driver; {cure}", file.display()),
        Some(file) => format!(
            "{} is newer than any CUPTI that this release knows; update nvtx-kit, {cure}, or set NVTX_KIT_CUPTI to \
             that file to try it",
            file.display()
        ),
        None => format!("libcupti.so.{wanted} was not found; {cure}, or set NVTX_KIT_CUPTI to the file"),
    })
}
