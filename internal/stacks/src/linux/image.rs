//! The files that hold code, and where each process has them mapped.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::ops::{Deref, Index, Range};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use framehop::{ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, Unwinder, UnwinderNative};
use memmap2::Mmap;
use nvtx_trace::{FastMap, Id};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSegment};

use super::call_frames::CallFrames;
use super::procfs;
use super::record::Mapping;

pub(super) type Elf<'a> = ElfFile64<'a, Endianness>;

/// Part of a file. Only the pages that are read are loaded, so size costs nothing.
#[derive(Clone)]
pub(super) struct Bytes {
    whole: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    fn new(whole: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..whole.as_ref().len(), whole: Arc::new(whole) }
    }

    pub(super) fn map(path: &Path) -> Option<Self> {
        // Opening a device or a pipe could have effects, or block.
        if !path.is_file() {
            return None;
        }
        let file = File::open(path).ok()?;
        // SAFETY: the bytes would change if the file were rewritten in place, which would equally
        // break the program that is running it. Once that has ended, `Image::rewritten` is asked.
        unsafe { Mmap::map(&file) }.ok().map(Self::new)
    }

    pub(super) fn part(&self, (offset, len): (u64, u64)) -> Option<Self> {
        let range = offset as usize..offset.checked_add(len)? as usize;
        (range.end <= self.len()).then(|| Self { whole: self.whole.clone(), range })
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::new([])
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.whole).as_ref()[self.range.clone()]
    }
}

/// Tells one version of a file from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileVersion {
    inode: u64,
    len: u64,
    modified: (i64, i64),
}

impl FileVersion {
    fn of(path: &Path) -> Option<Self> {
        let version = |file: Metadata| Self {
            inode: file.ino(),
            len: file.len(),
            modified: (file.mtime(), file.mtime_nsec()),
        };
        fs::metadata(path).ok().map(version)
    }
}

/// An executable or a shared library.
pub(super) struct Image {
    /// What the kernel called it.
    pub(super) path: PathBuf,
    /// `None` if it was gone before we could open it.
    pub(super) bytes: Option<Bytes>,
    version: Option<FileVersion>,
    /// Made when an address first falls in it.
    code: OnceCell<Option<Code>>,
}

pub(super) struct Code {
    /// The file offsets of each segment, and the address that the linker gave it.
    segments: Vec<(Range<u64>, u64)>,
    pub(super) tables: UnwindTables,
    pub(super) call_frames: CallFrames,
}

/// One image's unwind tables, at the addresses that the linker gave them.
#[derive(Default)]
pub(super) struct UnwindTables(pub(super) UnwinderNative<Bytes, MayAllocateDuringUnwind>);

impl UnwindTables {
    fn new(elf: &Elf<'_>, bytes: &Bytes) -> Self {
        let addresses =
            |name| elf.section_by_name(name).map(|s| s.address()..s.address().saturating_add(s.size()));
        let data = |name| bytes.part(elf.section_by_name(name)?.file_range()?);
        let sections = ExplicitModuleSectionInfo {
            text_svma: addresses(".text"),
            got_svma: addresses(".got"),
            eh_frame_svma: addresses(".eh_frame"),
            eh_frame: data(".eh_frame"),
            eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
            eh_frame_hdr: data(".eh_frame_hdr"),
            ..ExplicitModuleSectionInfo::default()
        };
        let mut tables = Self::default();
        tables.0.add_module(Module::new(String::new(), 0..u64::MAX, 0, sections));
        tables
    }
}

impl Image {
    pub(super) fn open(path: &Path) -> Self {
        Self { path: path.into(), bytes: Bytes::map(path), version: None, code: OnceCell::new() }
    }

    pub(super) fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.trim_end_matches(" (deleted)").trim_matches(['[', ']']).into()
    }

    /// Whether the very file that we mapped has been written to since.
    pub(super) fn rewritten(&self) -> bool {
        self.version
            .zip(FileVersion::of(&self.path))
            .is_some_and(|(then, now)| then.inode == now.inode && then != now)
    }

    pub(super) fn code(&self) -> Option<&Code> {
        let parse = || {
            let bytes = self.bytes.as_ref().filter(|_| !self.rewritten())?;
            let elf = Elf::parse(bytes).ok()?;
            let segments = elf.segments().map(|segment| {
                let (offset, len) = segment.file_range();
                (offset..offset.saturating_add(len), segment.address())
            });
            let call_frames = CallFrames::new(&elf, bytes).unwrap_or_default();
            Some(Code { segments: segments.collect(), tables: UnwindTables::new(&elf, bytes), call_frames })
        };
        self.code.get_or_init(parse).as_ref()
    }

    /// The address that symbols and unwind tables use for a file offset.
    pub(super) fn address(&self, offset: u64) -> Option<u64> {
        let (offsets, address) = self.code()?.segments.iter().find(|segment| segment.0.contains(&offset))?;
        address.checked_add(offset - offsets.start)
    }
}

nvtx_trace::ids! {
    /// One of the [`Images`].
    pub(super) struct ImageId;
}

/// Every image of every process, each once.
#[derive(Default)]
pub(super) struct Images {
    list: Vec<Image>,
    ids: FastMap<(PathBuf, Option<FileVersion>), ImageId>,
}

impl Images {
    /// The image behind a mapping, unless that is anonymous memory.
    pub(super) fn add(&mut self, pid: u32, mapping: &Mapping) -> Option<ImageId> {
        let vdso = mapping.path.as_os_str() == "[vdso]";
        if mapping.inode == 0 && !vdso {
            return None;
        }
        let source = if vdso { None } else { find(pid, mapping) };
        let version = source.as_ref().map(|source| source.1);
        let id = self.ids.entry((mapping.path.clone(), version)).or_insert_with(|| {
            // Mapped now, so that it can be read even if it is deleted or rebuilt before the end.
            let bytes = if vdso {
                procfs::vdso().map(Bytes::new)
            } else {
                source.and_then(|source| Bytes::map(&source.0))
            };
            self.list.push(Image { path: mapping.path.clone(), bytes, version, code: OnceCell::new() });
            ImageId::new(self.list.len() - 1)
        });
        Some(*id)
    }
}

/// A path to the mapped file, which may have been deleted, or be in another mount namespace.
fn find(pid: u32, mapping: &Mapping) -> Option<(PathBuf, FileVersion)> {
    let process = PathBuf::from(format!("/proc/{pid}"));
    if let Some(original) = original_of_copy(&mapping.path) {
        return FileVersion::of(original).map(|file| (original.to_owned(), file));
    }
    let candidates = [
        mapping.path.clone(),
        process.join("root").join(mapping.path.strip_prefix("/").ok()?),
        process.join("exe"),
        process.join(format!("map_files/{:x}-{:x}", mapping.start, mapping.end)),
    ];
    let same_inode = |path: PathBuf| {
        FileVersion::of(&path).filter(|file| file.inode == mapping.inode).map(|file| (path, file))
    };
    // Overlay and network file systems may number a file differently from its mapping. Then the
    // path is believed, unless the file there is so new that it may have replaced the mapped one.
    let by_path = || {
        let age = fs::metadata(&mapping.path).ok()?.modified().ok()?.elapsed();
        age.ok()
            .is_none_or(|age| age.as_millis() > 100)
            .then_some((mapping.path.clone(), FileVersion::of(&mapping.path)?))
    };
    candidates.into_iter().find_map(same_inode).or_else(by_path)
}

/// The file of which a mapping is the recorder's copy in memory.
fn original_of_copy(mapped: &Path) -> Option<&Path> {
    let name = mapped.to_str()?.strip_prefix("/memfd:")?.strip_prefix(nvtx_trace::Module::COPY_PREFIX)?;
    Some(Path::new(name.trim_end_matches(" (deleted)"))).filter(|path| path.is_absolute())
}

impl Index<ImageId> for Images {
    type Output = Image;

    fn index(&self, id: ImageId) -> &Image {
        &self.list[id]
    }
}

/// An instruction, named in a way that is the same in every process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CodeAddress {
    pub(super) image: ImageId,
    /// As the linker saw it, or 0 if the image cannot be read.
    pub(super) address: u64,
}

/// A process's executable memory, by start address.
#[derive(Clone, Default)]
pub(super) struct AddressSpace(BTreeMap<u64, Region>);

#[derive(Clone, Copy)]
struct Region {
    end: u64,
    /// What to add to an address, with wrapping, to get its offset in the file.
    to_offset: u64,
    image: Option<ImageId>,
}

impl AddressSpace {
    /// Adds a mapping, which replaces whatever it overlaps: unmapping is not reported.
    pub(super) fn map(&mut self, &Mapping { start, end, offset, .. }: &Mapping, image: Option<ImageId>) {
        while let Some((&old_start, &old)) =
            self.0.range(..end).next_back().filter(|(_, old)| old.end > start)
        {
            self.0.remove(&old_start);
            if old_start < start {
                self.0.insert(old_start, Region { end: start, ..old });
            }
            if old.end > end {
                self.0.insert(end, old);
            }
        }
        self.0.insert(start, Region { end, to_offset: offset.wrapping_sub(start), image });
    }

    fn region(&self, address: u64) -> Option<&Region> {
        self.0.range(..=address).next_back().map(|(_, region)| region).filter(|region| address < region.end)
    }

    pub(super) fn is_code(&self, address: u64) -> bool {
        self.region(address).is_some()
    }

    /// `None` for code that was generated at run time.
    pub(super) fn place(&self, address: u64, images: &Images) -> Option<CodeAddress> {
        let region = self.region(address)?;
        let image = region.image?;
        Some(CodeAddress {
            image,
            address: images[image].address(address.wrapping_add(region.to_offset)).unwrap_or(0),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 64, ..Default::default() })]

        #[test]
        fn the_latest_mapping_of_an_address_wins(mappings in prop::collection::vec((0..63_u64, 1..20_u64), 1..40)) {
            let (mut space, mut expected) = (AddressSpace::default(), [None; 64]);
            for (image, (start, length)) in nvtx_trace::enumerate(mappings) {
                let end = (start + length).min(64);
                space.map(&Mapping { start, end, offset: 1000, inode: 1, path: PathBuf::new() }, Some(image));
                for address in start..end {
                    expected[address as usize] = Some((Some(image), 1000 + address - start));
                }
                for (address, expected) in (0_u64..).zip(expected) {
                    let region = space.region(address);
                    let found = region.map(|region| (region.image, address.wrapping_add(region.to_offset)));
                    prop_assert_eq!(found, expected);
                }
            }
        }
    }
}
