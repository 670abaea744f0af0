//! Writes journals by hand, so that a test decides what is in each chunk. A tick is a nanosecond.

use nvtx_journal::*;

/// One stream, which is the thread `stream` of the process `process`.
pub(crate) struct Stream {
    process: u32,
    stream: u32,
    encoder: Encoder,
    sites: Vec<Callsite>,
    chunks: Vec<(ChunkHeader, Vec<u8>)>,
}

pub(crate) fn callsite(domain: &str, name: &str) -> Callsite {
    Callsite { domain: domain.into(), name: name.into(), ..Callsite::default() }
}

impl Stream {
    /// Each of its chunks defines all of `sites`.
    pub(crate) fn new(process: u32, stream: u32, sites: &[Callsite]) -> Self {
        let (encoder, sites) = (Encoder::default(), sites.to_vec());
        let mut stream = Self { process, stream, encoder, sites, chunks: Vec::new() };
        stream.start_chunk();
        stream
    }

    pub(crate) fn start_chunk(&mut self) -> &mut Self {
        let (process, stream, time) = (self.process, self.stream, self.encoder.time());
        let (number, clock) = (self.chunks.len() as u64, ClockReading { ticks: time, ns: time });
        self.chunks.push((ChunkHeader { size: 0, process, stream, clock, number, time }, Vec::new()));
        self.encoder.start_chunk(time);
        let rank = process.checked_sub(2);
        self.write(&Record::Process { pid: 100 + process, parent: 0, rank, name: b"app", host: b"node" });
        self.write(&Record::Thread { tid: stream.into(), name: b"worker" });
        for site in self.sites.clone() {
            self.write(&Record::Callsite(&site));
        }
        self
    }

    /// The bytes of a record, which the caller must [`append`](Self::append) in some form.
    pub(crate) fn encode(&mut self, record: &Record<'_>) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encoder.encode(&mut bytes, record);
        bytes
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> &mut Self {
        self.chunks.last_mut().unwrap().1.extend(bytes);
        self
    }

    pub(crate) fn write(&mut self, record: &Record<'_>) -> &mut Self {
        let bytes = self.encode(record);
        self.append(&bytes)
    }

    pub(crate) fn plain(&mut self, op: Op, site: u32, time: u64) -> &mut Self {
        let mut bytes = [0; PLAIN_RECORD_BYTES];
        let len = self.encoder.plain(&mut bytes, op, SiteNumber(site), time);
        self.append(&bytes[..len])
    }

    /// Each chunk, as it is in a file.
    pub(crate) fn chunks(&self) -> Vec<Vec<u8>> {
        let bytes = |(header, records): &(ChunkHeader, Vec<u8>)| {
            let size = (ChunkHeader::BYTES + records.len()).next_multiple_of(PAGE);
            let mut words = ChunkHeader { size: size as u32, ..*header }.encode();
            words[ChunkHeader::USED] = (records.len() as u64).to_le_bytes();
            let mut chunk = [words.as_flattened(), records].concat();
            chunk.resize(size, 0);
            chunk
        };
        self.chunks.iter().map(bytes).collect()
    }
}

pub(crate) fn set_word(file: &mut [u8], index: usize, value: usize) {
    file[index * 8..][..8].copy_from_slice(&(value as u64).to_le_bytes());
}

/// A finished journal of these chunks.
pub(crate) fn journal(chunks: &[Vec<u8>]) -> Vec<u8> {
    journal_with(Options::default(), 1_700_000_000_000_000_000, chunks)
}

pub(crate) fn journal_with(options: Options, start_unix_ns: u64, chunks: &[Vec<u8>]) -> Vec<u8> {
    let header =
        Header { cycle_counter: false, start: ClockReading::default(), start_unix_ns, machine: 0, options };
    let mut file = [header.encode().unwrap(), chunks.concat()].concat();
    let len = file.len();
    set_word(&mut file, Header::NEXT, len);
    set_word(&mut file, Header::READY, len);
    file
}
