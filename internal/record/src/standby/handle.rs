//! A standby as `cargo nvtx` sees it: the command that runs the program, and those that ask it for captures.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{io, process};

use nvtx_journal::{ChunkHeader, ClockReading, Extent, Header, Options, PAGE, ledger};

use super::board::{self, Board, SECTION, Word};
use super::request::Asking;
use super::ring::Ring;
use super::watch::{SlowCall, Trigger};
use crate::journal_file::JournalFile;
use crate::store::{new_header, set_length};
use crate::{clock, os};

/// The board of one standby.
#[derive(Debug)]
pub struct Standby {
    board: Board,
    file: File,
    ring: Option<&'static Ring>,
}

impl Standby {
    /// Makes one, which lasts as long as this process. With a trigger, the flight recorder runs.
    pub fn create(trigger: Option<&Trigger>) -> io::Result<Self> {
        let bytes = if trigger.is_some() { Ring::FILE_BYTES } else { SECTION as u64 };
        if bytes > os::file_size_limit() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = os::memory_file(board::FILE_NAME)?;
        file.set_len(bytes)?;
        let board = Board::create(&file)?;
        if let Some(trigger) = trigger {
            let header = new_header(&Options { extent: Extent::Ring, ..Options::default() });
            os::write_at(&file, &[header.encode()?, ledger::empty()].concat(), Ring::FRONT_OFFSET)?;
            trigger.post(&board)?;
        }
        Self::new(board, file)
    }

    fn new(board: Board, file: File) -> io::Result<Self> {
        let ring = board.is_set(Word::IsWatching).then(|| Ring::map(&file)).transpose()?;
        Ok(Self { board, file, ring })
    }

    /// The one that this process has open, if any.
    pub fn of_process(pid: u32) -> io::Result<Option<Self>> {
        let mut descriptors = fs::read_dir(format!("/proc/{pid}/fd"))?.flatten().map(|entry| entry.path());
        let opened =
            descriptors.find(|path| Board::is_at(path)).map(|path| Board::open(&path)).transpose()?;
        opened.map(|(board, file)| Self::new(board, file)).transpose()
    }

    /// What to give programs as [`STANDBY_VARIABLE`](super::STANDBY_VARIABLE).
    pub fn path(&self) -> PathBuf {
        os::descriptor_path(process::id(), os::descriptor(&self.file))
    }

    /// Whether any process has loaded the recorder so far.
    pub fn was_joined(&self) -> bool {
        self.board.is_set(Word::HasAgents)
    }

    /// Whether any has initialised CUDA.
    pub fn uses_cuda(&self) -> bool {
        self.board.is_set(Word::UsesCuda)
    }

    /// Asks `target` and its descendants, or else every process, to prepare to record into the journal. Gives `None`
    /// if another capture is under way.
    pub fn ask(&self, journal: &JournalFile, target: Option<u32>) -> Option<Asking<'_>> {
        Asking::new(&self.board, &self.file, journal.file(), target)
    }

    /// Whether any range has had the name that the flight recorder watches.
    pub fn has_seen_range(&self) -> bool {
        self.board.is_set(Word::WasSeen)
    }

    /// The first slow call since [`await_slow_call`](Self::await_slow_call).
    pub fn slow_call(&self) -> Option<SlowCall> {
        SlowCall::waiting_on(&self.board)
    }

    /// Takes the next slow call that begins after this pause.
    pub fn await_slow_call(&self, pause: Duration) {
        SlowCall::await_next(&self.board, pause);
    }

    /// Whether a call was slow in the latest capture.
    pub fn has_recurred(&self) -> bool {
        self.board.is_set(Word::HasRecurred)
    }

    /// Ends the flight recorder.
    pub fn stop_watching(&self) {
        self.board.set(Word::IsWatching, false);
    }

    /// Gives the ring back the room of the processes that have ended.
    pub fn sweep(&self) {
        self.ring.inspect(|ring| ring.sweep(|pid| Path::new(&format!("/proc/{pid}")).exists()));
    }

    /// A journal of the ring's events since a time on `CLOCK_MONOTONIC`, or since it last lacked any.
    pub fn recent_journal(&self, wanted_ns: u64) -> io::Result<Vec<u8>> {
        let (ring, mut front) = (self.ring.ok_or(io::ErrorKind::NotFound)?, vec![0; 2 * PAGE]);
        os::read_at(&self.file, &mut front, Ring::FRONT_OFFSET)?;
        // Each loss is told of once.
        os::write_at(&self.file, &ledger::without_counts(&front[PAGE..]), Ring::FRONT_OFFSET + PAGE as u64)?;
        let header = Header::decode(&front[..PAGE]).ok_or(io::ErrorKind::InvalidData)?;
        clock::select(header.cycle_counter);
        let now = clock::reading();
        let (chunks, since_ns) = ring.read(&self.file, wanted_ns.max(header.start.ns))?;

        let header = starting_at(header, since_ns, now);
        let mut journal = [&header.encode()?, &front[PAGE..]].concat();
        // An empty chunk gives the reader the clock's rate, if no other is from after the start.
        let reading = (ChunkHeader { clock: now, ..ChunkHeader::default() }, Vec::new());
        for (header, records) in chunks.into_iter().chain([reading]) {
            let size = (ChunkHeader::BYTES + records.len()).next_multiple_of(PAGE);
            let mut words = ChunkHeader { size: size as u32, ..header }.encode();
            words[ChunkHeader::USED] = (records.len() as u64).to_le_bytes();
            journal.extend(words.as_flattened());
            journal.extend(records);
            journal.resize(journal.len().next_multiple_of(PAGE), 0);
        }
        set_length(&mut journal);
        Ok(journal)
    }
}

/// The header of the stretch from `start_ns` to `now`.
fn starting_at(whole: Header, start_ns: u64, now: ClockReading) -> Header {
    let (length, age) = (now.ns.saturating_sub(start_ns), now.ns.saturating_sub(whole.start.ns).max(1));
    let ticks =
        u128::from(length) * u128::from(now.ticks.saturating_sub(whole.start.ticks)) / u128::from(age);
    let now_unix_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    Header {
        start: ClockReading { ticks: now.ticks - ticks as u64, ns: now.ns - length },
        start_unix_ns: now_unix_ns.saturating_sub(length),
        options: Options { duration: Some(Duration::from_nanos(length)), ..whole.options },
        ..whole
    }
}
