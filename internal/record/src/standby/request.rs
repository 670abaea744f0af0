//! How a capture is asked for, and how the processes that take part in it answer.
//!
//! Attaching to CUPTI takes a while, so a request has two phases. Each member prepares in the first, and all
//! record in the second.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::agent::THREAD_NAME;
use super::board::{Board, Word};
use crate::{ancestry, os};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Over,
    Preparing,
    Recording,
}

/// How far a process has got with a capture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// It is attaching to CUPTI.
    Preparing = 1,
    /// It waits for the window to open.
    Ready,
    /// Its window is open, or its last records are being written.
    Recording,
    /// All that it recorded is in the journal.
    Done,
    /// It cannot open the journal.
    Refused,
}

/// A process that has answered a request.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// Its id.
    pub pid: u32,
    /// How far it has got.
    pub stage: Stage,
}

impl Member {
    /// Whether it still has the recorder, which a process that has ended or called `exec` has not.
    pub fn is_alive(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid)).into_iter().flatten().flatten();
        let mut names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
        names.any(|name| name.trim_end() == THREAD_NAME)
    }
}

fn request_word(number: u16, phase: Phase) -> u64 {
    u64::from(number) << 8 | phase as u64
}

fn latest(board: &Board) -> (u16, Phase) {
    let word = board.word(Word::Request).load(Acquire);
    let phase = [Phase::Preparing, Phase::Recording].into_iter().find(|&phase| phase as u8 == word as u8);
    ((word >> 8) as u16, phase.unwrap_or(Phase::Over))
}

fn member_word(number: u16, Member { pid, stage }: Member) -> u64 {
    u64::from(number) << 48 | (stage as u64) << 32 | u64::from(pid)
}

/// A request, as its asker holds it. Nobody else can ask until it is dropped.
#[derive(Debug)]
pub struct Asking<'a> {
    board: &'a Board,
    locked: &'a File,
    number: u16,
}

impl<'a> Asking<'a> {
    /// Gives `None` if somebody else is asking. `file` is the board's.
    pub(super) fn new(board: &'a Board, file: &'a File, journal: &File, target: Option<u32>) -> Option<Self> {
        os::try_lock(file).then_some(())?;
        board.members().for_each(|entry| entry.store(0, Relaxed));
        board
            .word(Word::Journal)
            .store(u64::from(process::id()) << 32 | u64::from(os::descriptor(journal)), Relaxed);
        board.word(Word::Target).store(target.unwrap_or(0).into(), Relaxed);
        board.set(Word::HasRecurred, false);
        let asking = Self { board, locked: file, number: latest(board).0.wrapping_add(1) };
        asking.announce(Phase::Preparing);
        Some(asking)
    }

    fn announce(&self, phase: Phase) {
        self.board.word(Word::Request).store(request_word(self.number, phase), Release);
    }

    /// The processes that have answered so far.
    pub fn members(&self) -> Vec<Member> {
        let member = |word: u64| {
            let stages = [Stage::Preparing, Stage::Ready, Stage::Recording, Stage::Done, Stage::Refused];
            let mut members = stages.into_iter().map(|stage| Member { pid: word as u32, stage });
            members.find(|&member| member_word(self.number, member) == word)
        };
        let words = self.board.members().map(|entry| entry.load(Acquire));
        words.take_while(|&word| word != 0).filter_map(member).collect()
    }

    /// Whether so many have answered that there is no room for more.
    pub fn is_full(&self) -> bool {
        self.board.members().all(|entry| entry.load(Relaxed) != 0)
    }

    /// Has each of them record, for as long as the journal's options say.
    pub fn open_window(&self) {
        self.announce(Phase::Recording);
    }

    /// Has them stop now.
    pub fn close_window(&self) {
        self.announce(Phase::Over);
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        self.close_window();
        os::unlock(self.locked);
    }
}

/// A request, as a process that may take part sees it.
pub(super) struct Request<'a> {
    board: &'a Board,
    pub(super) number: u16,
    /// The asker's descriptor, which is there for as long as the asker is.
    pub(super) journal: PathBuf,
}

impl<'a> Request<'a> {
    /// The latest, unless it is over or has the number `seen`.
    pub(super) fn next(board: &'a Board, seen: Option<u16>) -> Option<Self> {
        let (number, phase) = latest(board);
        (phase != Phase::Over && Some(number) != seen).then(|| {
            let journal = board.word(Word::Journal).load(Relaxed);
            Self { board, number, journal: os::descriptor_path((journal >> 32) as u32, journal as u32) }
        })
    }

    pub(super) fn phase(&self) -> Phase {
        let (number, phase) = latest(self.board);
        if number == self.number && self.has_asker() { phase } else { Phase::Over }
    }

    /// An asker that is killed leaves its request behind, and another process may get its id.
    fn has_asker(&self) -> bool {
        match fs::read_link(&self.journal) {
            Ok(file) => file.file_name().is_some_and(|name| name.to_string_lossy().contains(".nvtx")),
            Err(error) => error.kind() == ErrorKind::PermissionDenied,
        }
    }

    /// Makes this process a member, if it is wanted and there is room.
    pub(super) fn answer(&self) -> Option<Answer<'a>> {
        let (pid, target) = (process::id(), self.board.word(Word::Target).load(Relaxed) as u32);
        (self.phase() != Phase::Over && (target == 0 || ancestry(pid).any(|pid| pid == target)))
            .then_some(())?;
        let word = member_word(self.number, Member { pid, stage: Stage::Preparing });
        let entry =
            self.board.members().find(|entry| entry.compare_exchange(0, word, Release, Relaxed).is_ok())?;
        Some(Answer { entry, number: self.number, stage: Stage::Preparing })
    }
}

/// This process's entry among the members.
pub(super) struct Answer<'a> {
    entry: &'a AtomicU64,
    number: u16,
    stage: Stage,
}

impl Answer<'_> {
    pub(super) fn reach(&mut self, stage: Stage) {
        let word = |stage| member_word(self.number, Member { pid: process::id(), stage });
        // A later request may have given the entry to another process.
        let _ = self.entry.compare_exchange(word(self.stage), word(stage), Release, Relaxed);
        self.stage = stage;
    }
}
