//! Cut and corrupted files give a diagnostic or rows, within modest memory, and never a panic.

use crate::heap;
use crate::support::*;
use flux_io::Format;
use flux_ir::Code;

/// Whether the file was read.
fn survives(name: &str, bytes: &[u8]) -> bool {
    let folder = file(name, bytes);
    let mut outcome = Ok(Vec::new());
    let peak = heap::peak(|| {
        outcome = folder.read(name).and_then(|table| {
            for column in all_columns(&table) {
                table.reader_bytes(&Vec::from_iter(0..table.chunks().len()), &[column], 64, 64);
                table.text_size(column)?;
                (0..table.chunks().len()).for_each(|chunk| drop(table.bounds(chunk, column, 0)));
            }
            encoded(&table, Format::Csv, 64)
        })
    });
    assert!(peak < 256 << 20, "{name} took {peak} bytes");
    outcome
        .inspect_err(|error| {
            assert!(
                matches!(error.code, Code::ErrSource | Code::ErrData),
                "{name}: {error:?}"
            )
        })
        .is_ok()
}

#[test]
fn damage_never_panics() {
    let batch = sample(40);
    let mut random = Random(13);
    let mut files = [typed_files(&batch), text_files(&batch)].concat();
    files.push((
        "text.csv.zst",
        zstd::encode_all(&text_files(&batch)[0].1[..], 1).unwrap(),
    ));
    for (name, bytes) in files {
        assert!(survives(name, &bytes), "{name}");
        let has_footer =
            name.ends_with("parquet") || name.ends_with("zst") || bytes.starts_with(b"ARROW1");
        for _ in 0..40 {
            let was_read = survives(name, &bytes[..4 + random.below(bytes.len() - 4)]);
            assert!(!(was_read && has_footer), "{name}");
        }
        for _ in 0..300 {
            let mut damaged = bytes.clone();
            let at = random.below(bytes.len());
            let byte = random.below(256) as u8;
            let end = bytes.len().min(at + random.pick(&[1, 1, 1, 4]));
            damaged[at..end].fill(random.pick(&[0, 0x7f, 0xff, b'"', byte, byte]));
            survives(name, &damaged);
        }
    }
}

#[test]
fn parquet_text_that_is_not_utf8_is_refused() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples")).unwrap() {
        let path = entry.unwrap().path();
        assert!(
            !survives("t.parquet", &std::fs::read(&path).unwrap()),
            "{}",
            path.display()
        );
    }
}
