//! Writes an Arrow IPC file. The footer's list of batches waits in a spool, so memory does not grow with them.

use super::target::{Out, SPOOL_HEAP, Spool};
use crate::budget::{Size, size};
use arrow_array::RecordBatch;
use arrow_ipc::writer::{
    DictionaryTracker, FileWriter, IpcDataGenerator, IpcWriteOptions, write_message,
};
use arrow_ipc::{Block, Footer};
use arrow_schema::Schema;
use std::io::{self, Error};

const MAGIC: &[u8] = b"ARROW1";
const END_OF_STREAM_BYTES: usize = 8;

pub struct IpcFile {
    /// What comes before the first batch, until it is written.
    head: Vec<u8>,
    /// The end of the stream and the footer, of a file without batches.
    tail: Vec<u8>,
    offset: u64,
    blocks: Spool,
    block_count: u32,
}

impl IpcFile {
    pub fn new(schema: &Schema) -> io::Result<IpcFile> {
        let empty = FileWriter::try_new(Vec::new(), schema).map_err(Error::other)?;
        let head_len = empty.get_ref().len();
        let mut head = empty.into_inner().map_err(Error::other)?;
        let mut tail = head.split_off(head_len);
        tail.truncate(tail.len() - MAGIC.len() - 4);
        Ok(IpcFile {
            head,
            tail,
            offset: head_len as u64,
            blocks: Spool::default(),
            block_count: 0,
        })
    }

    /// A message's body is copied from the `arrays` into a vector that doubles.
    pub fn heap_bound(arrays: Size) -> Size {
        arrays * size(3) + size(SPOOL_HEAP)
    }

    pub fn write(&mut self, batch: &RecordBatch, out: &mut Out) -> io::Result<()> {
        out.write_all(&std::mem::take(&mut self.head))?;
        let options = IpcWriteOptions::default();
        let encoded = IpcDataGenerator::default().encode(
            batch,
            &mut DictionaryTracker::new(true),
            &options,
            &mut Default::default(),
        );
        let (header, body) =
            write_message(out, encoded.map_err(Error::other)?.1, &options).map_err(Error::other)?;
        self.blocks
            .append(&Block::new(self.offset as i64, header as i32, body as i64).0)?;
        self.offset += (header + body) as u64;
        self.block_count += 1;
        Ok(())
    }

    /// Writes the footer that was encoded with no batches, and points its list at the real one,
    /// which is appended. That is valid because a flatbuffer's offsets may point anywhere later in
    /// it.
    pub fn finish(mut self, out: &mut Out) -> io::Result<()> {
        let table = arrow_ipc::root_as_footer(&self.tail[END_OF_STREAM_BYTES..])
            .map_err(|cause| Error::other(cause.to_string()))?
            ._tab;
        let field = END_OF_STREAM_BYTES
            + table.loc()
            + usize::from(table.vtable().get(Footer::VT_RECORDBATCHES));
        // The blocks after the list's length are aligned to eight bytes.
        let list = self.tail.len().next_multiple_of(8) + 4;
        self.tail[field..field + 4].copy_from_slice(&((list - field) as u32).to_le_bytes());
        self.tail.resize(list, 0);
        self.tail.extend_from_slice(&self.block_count.to_le_bytes());
        let footer_len =
            self.tail.len() - END_OF_STREAM_BYTES + size_of::<Block>() * self.block_count as usize;
        let footer_len = i32::try_from(footer_len)
            .map_err(|_| Error::other("it has more batches than an Arrow file can list"))?;
        out.write_all(&self.head)?;
        out.write_all(&self.tail)?;
        self.blocks.copy_to(out)?;
        out.write_all(&footer_len.to_le_bytes())?;
        out.write_all(MAGIC)
    }
}
