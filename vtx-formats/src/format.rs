//! Telling formats and compressions apart, by a file's name or by its first bytes.

use std::io::{BufRead, Read, Write};
use std::path::Path;

use crate::Result;

/// A way to store a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Apache Parquet.
    Parquet,
    /// The Arrow IPC file format, also known as Feather.
    Arrow,
    /// The Arrow IPC stream format. Either Arrow format reads both.
    ArrowStream,
    /// Delimited text. On reading, the delimiter is detected.
    Csv,
    /// Text delimited by tabs.
    Tsv,
    /// One JSON value a line.
    Ndjson,
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_str()?.to_ascii_lowercase())
}

impl Format {
    /// The format that a file's extension stands for, looking past `.gz` and `.zst`.
    pub fn of_path(path: &Path) -> Option<Self> {
        let path = if Compression::of_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        Some(match extension(path)?.as_str() {
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "feather" | "ipc" => Self::Arrow,
            "arrows" => Self::ArrowStream,
            "csv" | "psv" | "txt" => Self::Csv,
            "tsv" | "tab" => Self::Tsv,
            "ndjson" | "jsonl" | "json" => Self::Ndjson,
            _ => return None,
        })
    }

    /// The format that starts with these bytes. CSV has no mark to tell it by.
    pub fn of_bytes(head: &[u8]) -> Option<Self> {
        let marks: [(&[u8], _); 4] = [
            (b"PAR1", Self::Parquet),
            (b"ARROW1", Self::Arrow),
            (b"\xff\xff\xff\xff", Self::ArrowStream),
            (b"{", Self::Ndjson),
        ];
        marks.into_iter().find_map(|(mark, format)| head.starts_with(mark).then_some(format))
    }

    /// Whether the format is text, whose column types are inferred.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Ndjson)
    }
}

/// A compression around a whole text file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
}

impl Compression {
    /// The compression that a file's last extension stands for.
    pub fn of_path(path: &Path) -> Option<Self> {
        match extension(path)?.as_str() {
            "gz" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Compresses what `write` writes into `out`.
    pub fn compress(
        self,
        out: &mut (dyn Write + Send),
        write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, flate2::Compression::default());
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                write(&mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(())
    }

    /// The bytes of `reader`, decompressed if they start as a compressed stream does.
    pub(crate) fn decompress(mut reader: impl BufRead + Send + 'static) -> Result<Box<dyn Read + Send>> {
        Ok(match reader.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
            // The second is a skippable frame, which parallel compressors start with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Box::new(zstd::Decoder::with_buffer(reader)?)
            }
            _ => Box::new(reader),
        })
    }
}
