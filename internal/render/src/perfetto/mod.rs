//! A report as a trace for Perfetto. `docs/reference/perfetto.md` describes the tracks.

mod describe;
mod devices;
mod flows;
mod hosts;
mod lanes;
mod packets;
mod proto;
mod waits;

use std::io::{self, Write};

use self::packets::{Packets, Phase, Subject};
use crate::document::Document;

/// Writes every event and every explained gap.
pub fn write(output: impl Write, document: &Document) -> io::Result<()> {
    document.check_has_events().map_err(io::Error::other)?;
    let mut packets = Packets::new(output);
    if !document.warnings().is_empty() {
        let track = packets.track(Subject::Plain { name: "Warnings", parent: None });
        for warning in document.warnings() {
            packets.event((track, document.extent().start, Phase::Instant), |out| {
                out.name("warning", warning);
            })?;
        }
    }
    hosts::write(&mut packets, document)?;
    for device in document.idle().devices() {
        devices::write(&mut packets, document, device)?;
    }
    packets.finish()
}
