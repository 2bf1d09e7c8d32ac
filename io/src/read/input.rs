//! A file's bytes, mapped into memory. Whatever cannot be mapped as it is goes through a temporary file.
//!
//! Invariant: [`Input::bytes`] gives the bytes that were bound, or fails.

#![expect(unsafe_code, reason = "maps files into memory")]

use super::discover::without_compression;
use crate::Format;
use crate::fault::{Result, cannot_read, changed, data_error};
use bytes::Bytes;
use encoding_rs::{DecoderResult, Encoding, UTF_8};
use flux_ir::Diagnostic;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

pub const ENCODING_HELP: &str = "name the file's encoding, as in `encoding: \"windows-1252\"`";

pub struct Input {
    name: String,
    /// The file that must stay as it was. A pipe has none.
    origin: Option<(PathBuf, Stamp)>,
    /// Absent once released; the origin is then mapped for each use.
    kept: Option<Bytes>,
    is_spooled: bool,
}

#[derive(PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    created: Option<SystemTime>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Stamp {
        Stamp {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            created: metadata.created().ok(),
        }
    }
}

impl Input {
    /// `threads` share the work of unmapping it.
    pub fn open(path: &Path, name: &str, threads: usize) -> Result<Input> {
        let open = || -> io::Result<Input> {
            let mut file = File::open(path)?;
            let metadata = file.metadata()?;
            let (origin, bytes) = match metadata.is_file() {
                true => (
                    Some((std::path::absolute(path)?, Stamp::of(&metadata))),
                    map(&file, threads)?,
                ),
                false => (None, spool(|out| io::copy(&mut file, out).map(drop))?),
            };
            Ok(Input {
                name: name.to_owned(),
                is_spooled: origin.is_none(),
                origin,
                kept: Some(bytes),
            })
        };
        open().map_err(|cause| cannot_read(name, cause))
    }

    pub fn stdin() -> Result<Input> {
        const NAME: &str = "standard input";
        static SPOOLED: OnceLock<io::Result<Bytes>> = OnceLock::new();
        let spooled =
            SPOOLED.get_or_init(|| spool(|out| io::copy(&mut io::stdin().lock(), out).map(drop)));
        let bytes = spooled.as_ref().map_err(|cause| cannot_read(NAME, cause))?;
        Ok(Input {
            name: NAME.to_owned(),
            origin: None,
            kept: Some(bytes.clone()),
            is_spooled: true,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn named_format(&self) -> Option<Format> {
        Format::from_path(&without_compression(Path::new(&self.name)))
    }

    pub fn bytes(&self) -> Result<Bytes> {
        if let Some((path, stamp)) = &self.origin {
            if !fs::metadata(path).is_ok_and(|now| Stamp::of(&now) == *stamp) {
                return Err(changed(&self.name));
            }
            if self.kept.is_none() {
                return File::open(path)
                    .and_then(|file| map(&file, 1))
                    .map_err(|cause| cannot_read(&self.name, cause));
            }
        }
        Ok(self.kept.clone().unwrap_or_default())
    }

    pub fn is_kept(&self) -> bool {
        self.kept.is_some()
    }

    /// Gives up the mapping, if it can be made again.
    pub fn release(&mut self) {
        if !self.is_spooled {
            self.kept = None;
        }
    }

    /// The same file, with the bytes that `write` gives in place of its own.
    pub fn rewritten(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Input> {
        match spool(write) {
            Ok(bytes) => Ok(Input {
                kept: Some(bytes),
                is_spooled: true,
                ..self
            }),
            Err(cause) => Err(cannot_read(&self.name, cause)),
        }
    }

    pub fn decompressed(self) -> Result<Input> {
        let bytes = self.bytes()?;
        match bytes[..] {
            [0x1f, 0x8b, ..] => self.rewritten(|out| {
                io::copy(&mut flate2::bufread::MultiGzDecoder::new(&bytes[..]), out).map(drop)
            }),
            // The second is the skippable frame that parallel compressors start with.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                self.rewritten(|out| zstd::stream::copy_decode(&bytes[..], out))
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Err(self.unknown_compression("xz")),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] => {
                Err(self.unknown_compression("bzip2"))
            }
            [] if without_compression(Path::new(&self.name)) != Path::new(&self.name) => Err(
                cannot_read(&self.name, "it has no bytes, so it was cut short"),
            ),
            _ => Ok(self),
        }
    }

    fn unknown_compression(&self, tool: &str) -> Diagnostic {
        cannot_read(
            &self.name,
            format!("it is compressed with {tool}, and only gzip and zstd are read"),
        )
        .help(format!(
            "unpack it, or pipe it through `{tool} -dc` into `--table NAME=-`"
        ))
    }

    /// Transcodes from the byte-order mark's encoding, or else `stated`. UTF-8 is left for its reader to check.
    pub fn in_utf8(self, stated: Option<&'static Encoding>) -> Result<Input> {
        let bytes = self.bytes()?;
        let encoding = Encoding::for_bom(&bytes)
            .map(|(marked, _)| marked)
            .or(stated)
            .unwrap_or(UTF_8);
        if encoding == UTF_8 {
            return Ok(self);
        }
        let mut malformed_at = None;
        let input = self.rewritten(|out| {
            let mut decoder = encoding.new_decoder();
            let mut buffer = vec![0; 64 << 10];
            let mut at = 0;
            loop {
                let (status, read, written) =
                    decoder.decode_to_utf8_without_replacement(&bytes[at..], &mut buffer, true);
                out.write_all(&buffer[..written])?;
                at += read;
                if status != DecoderResult::OutputFull {
                    malformed_at = (status != DecoderResult::InputEmpty).then_some(at);
                    return Ok(());
                }
            }
        })?;
        match malformed_at {
            None => Ok(input),
            Some(at) => Err(not_encoded(&input.name, at, encoding)),
        }
    }
}

fn not_encoded(name: &str, at: usize, encoding: &'static Encoding) -> Diagnostic {
    data_error(format!(
        "`{name}` is not {} text, near byte {at}",
        encoding.name()
    ))
    .help(ENCODING_HELP)
}

fn spool(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Bytes> {
    let mut out = BufWriter::with_capacity(64 << 10, tempfile::tempfile()?);
    write(&mut out)?;
    map(&out.into_inner()?, 1)
}

struct Mapping {
    map: memmap2::Mmap,
    threads: usize,
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.map
    }
}

/// The system unmaps on one thread, which takes a tenth of the time of a quick query. So the pages are dropped first, on several.
#[cfg(unix)]
impl Drop for Mapping {
    fn drop(&mut self) {
        const PIECE_BYTES: usize = 16 << 20;
        let drop_piece = |piece: usize| {
            // SAFETY: the mapping is shared and only read, so dropping its pages changes no byte.
            _ = unsafe {
                self.map.unchecked_advise_range(
                    memmap2::UncheckedAdvice::DontNeed,
                    piece * PIECE_BYTES,
                    PIECE_BYTES,
                )
            };
        };
        if self.threads > 1 {
            flux_pool::map(self.map.len() / PIECE_BYTES, self.threads, drop_piece);
        }
    }
}

fn map(file: &File, threads: usize) -> io::Result<Bytes> {
    // SAFETY: the mapping is only read, and Flux replaces files by renaming, never in place. Another
    // process could still write to it, which no mapping can rule out; `Input::bytes` checks before each use.
    let map = unsafe { memmap2::Mmap::map(file)? };
    Ok(Bytes::from_owner(Mapping { map, threads }))
}
