//! The kinds of work and of resource, and their numbers in a file.

/// The kinds of work that a GPU does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkKind {
    /// A kernel.
    #[default]
    Kernel,
    /// A memset.
    Memset,
    /// A copy.
    Copy {
        /// From where to where.
        direction: Direction,
        /// One side is known to be host memory that is not pinned.
        pageable: bool,
    },
}

/// Which way a copy goes. CUDA arrays count as device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    /// The source did not say.
    Unknown,
    /// An upload.
    HostToDevice,
    /// A download.
    DeviceToHost,
    /// Within one GPU.
    DeviceToDevice,
    /// Within host memory.
    HostToHost,
    /// Between two GPUs.
    PeerToPeer,
}

impl Direction {
    /// From the number that CUPTI and Nsight Systems give a kind of copy.
    pub fn from_cupti(kind: u64) -> Self {
        match kind {
            1 | 3 | 11 => Self::HostToDevice,
            2 | 4 | 12 => Self::DeviceToHost,
            5..=8 | 13 => Self::DeviceToDevice,
            9 => Self::HostToHost,
            10 => Self::PeerToPeer,
            _ => Self::Unknown,
        }
    }
}

/// The kinds of thing that a program can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceKind {
    /// A CUDA device.
    Device,
    /// A CUDA context.
    Context,
    /// A CUDA stream.
    Stream,
    /// A CUDA event.
    Event,
    /// Anything else.
    Other,
}

const DIRECTIONS: [Direction; 6] = [
    Direction::Unknown,
    Direction::HostToDevice,
    Direction::DeviceToHost,
    Direction::DeviceToDevice,
    Direction::HostToHost,
    Direction::PeerToPeer,
];

impl WorkKind {
    /// Its number in a file.
    pub fn code(self) -> u32 {
        match self {
            Self::Kernel => 0,
            Self::Memset => 1,
            Self::Copy { direction, pageable } => 2 + 2 * direction as u32 + u32::from(pageable),
        }
    }

    /// The kind with this number in a file.
    pub fn from_code(code: u32) -> Option<Self> {
        Some(match code {
            0 => Self::Kernel,
            1 => Self::Memset,
            _ => Self::Copy { direction: *DIRECTIONS.get(code as usize / 2 - 1)?, pageable: code % 2 == 1 },
        })
    }
}

impl ResourceKind {
    /// The kind with this number in a file.
    pub fn from_code(code: u32) -> Option<Self> {
        [Self::Device, Self::Context, Self::Stream, Self::Event, Self::Other].get(code as usize).copied()
    }
}
