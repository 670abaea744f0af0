//! Where a result goes, and in what format.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::exit::{Context, Error, Result, fail};
use crate::terminal::TextFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Csv,
    Html,
    Perfetto,
    Parquet,
    Folded,
}

/// Where a result goes without `-o`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stream {
    Stdout,
    /// Standard output belongs to the program that was run.
    Stderr,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Output {
    /// The format [default: by the extension of --output, or else text]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, or for Parquet this folder; `-` is standard output
    #[arg(short = 'o', long = "output", value_name = "PATH")]
    pub(crate) path: Option<PathBuf>,
}

impl Output {
    pub(crate) fn format(&self) -> Format {
        self.format_or(Format::Text)
    }

    pub(crate) fn format_or(&self, default: Format) -> Format {
        let by_name = || match self.path.as_ref()?.extension()?.to_str()? {
            "pftrace" | "perfetto-trace" => Some(Format::Perfetto),
            extension => Format::from_str(extension, true).ok(),
        };
        self.format.or_else(by_name).unwrap_or(default)
    }

    /// The file to write, unless it is a standard stream.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.path.as_deref().filter(|path| *path != Path::new("-"))
    }

    /// Finds out before any long work whether its result can be written. `spared` are files not to replace.
    pub(crate) fn check(&self, formats: &[Format], stream: Stream, spared: &[impl AsRef<Path>]) -> Result {
        let format = self.format();
        if !formats.contains(&format) {
            let names: Vec<_> = formats.iter().map(|format| format.name()).collect();
            return Err(Error::Usage(format!(
                "this output has no {} form; use one of {}",
                format.name(),
                names.join(", ")
            )));
        }
        let Some(path) = self.file() else {
            let piped = self.stream(stream) == Stream::Stdout && !io::stdout().is_terminal();
            if format == Format::Parquet || (format == Format::Perfetto && !piped) {
                return Err(Error::Usage(format!(
                    "{} is not text; say where it goes with -o PATH",
                    format.name()
                )));
            }
            return Ok(());
        };
        if spared.iter().any(|other| same_file(other.as_ref(), path)) {
            return Err(Error::Usage(format!("-o would overwrite {}; choose another path", path.display())));
        }
        if path.extension().is_some_and(|end| ["nvtx", "nsys-rep", "ncu-rep"].iter().any(|kept| end == *kept))
        {
            return Err(Error::Usage(format!(
                "-o writes the report, and {} is named like a recording; keep that with --save",
                path.display()
            )));
        }
        if format == Format::Parquet { Ok(()) } else { check_writable(path) }
    }

    /// Writes the result. A file is replaced only once it is whole, and a reader that has left is no error.
    pub(crate) fn write(
        &self,
        stream: Stream,
        render: impl FnOnce(&mut dyn Write, TextFormat) -> io::Result<()>,
    ) -> Result {
        let buffered = |sink: &mut dyn Write, text_format| {
            let mut sink = BufWriter::with_capacity(1 << 16, sink);
            render(&mut sink, text_format).and_then(|()| sink.flush())
        };
        let written = match (self.file(), self.stream(stream)) {
            (Some(path), _) => nvtx_trace::replace_file(path, |file| buffered(file, TextFormat::PLAIN)),
            (None, Stream::Stdout) => buffered(&mut io::stdout().lock(), TextFormat::stdout()),
            (None, Stream::Stderr) => buffered(&mut io::stderr().lock(), TextFormat::stderr()),
        };
        let name = self.file().unwrap_or(Path::new("the report")).display();
        ignore_closed_pipe(written).context(format_args!("cannot write {name}"))
    }

    pub(crate) fn stream(&self, default: Stream) -> Stream {
        if self.path.is_some() { Stream::Stdout } else { default }
    }
}

impl Format {
    pub(crate) const ALL: &[Self] =
        &[Self::Text, Self::Json, Self::Csv, Self::Html, Self::Perfetto, Self::Parquet, Self::Folded];

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub(crate) fn print(text: impl AsRef<[u8]>) -> Result {
    ignore_closed_pipe(io::stdout().write_all(text.as_ref())).context("cannot write to standard output")
}

fn ignore_closed_pipe(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// Writes a value as indented JSON.
pub(crate) fn json(sink: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *sink, value)?;
    writeln!(sink)
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn check_writable(path: &Path) -> Result {
    if path.is_dir() {
        fail!("cannot write {}: it is a folder; name a file", path.display());
    } else if !folder_of(path).is_dir() {
        fail!(
            "cannot write {}: there is no folder {}; create it first",
            path.display(),
            folder_of(path).display()
        );
    }
    Ok(())
}

/// Whether two paths, which need not exist yet, name one file.
fn same_file(a: &Path, b: &Path) -> bool {
    let resolve = |path: &Path| {
        path.canonicalize()
            .ok()
            .or_else(|| Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?)))
    };
    resolve(a).is_some_and(|a| Some(a) == resolve(b))
}
