//! Decodes values in Parquet's plain encoding into cells.

use bytemuck::Pod;
use flux_ir::Text;
use parquet::basic::Type;

pub type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

pub const CUT_SHORT: &str = "a page ends before its values do";

/// Takes a page's bytes, a count of values and their stored width. Appends their cells, and gives the bytes that they took.
pub type Plain<T> = fn(&[u8], usize, usize, &mut Vec<T>) -> Decoded<usize>;

pub fn numbers<Stored: Pod + Into<T>, T>(
    data: &[u8],
    count: usize,
    _width: usize,
    out: &mut Vec<T>,
) -> Decoded<usize> {
    let data = data.get(..count * size_of::<Stored>()).ok_or(CUT_SHORT)?;
    out.extend(
        data.chunks_exact(size_of::<Stored>())
            .map(|bytes| bytemuck::pod_read_unaligned::<Stored>(bytes).into()),
    );
    Ok(data.len())
}

/// The stored values must fit a `T`.
pub fn decimals<T: Pod + From<i32> + From<i64>>(stored: Type) -> Plain<T> {
    match stored {
        Type::INT32 => numbers::<i32, T>,
        Type::INT64 => numbers::<i64, T>,
        _ => big_endian,
    }
}

/// Signed integers of 1 to 16 bytes, the highest first.
fn big_endian<T: Pod>(data: &[u8], count: usize, width: usize, out: &mut Vec<T>) -> Decoded<usize> {
    data.get(..count * width).ok_or(CUT_SHORT)?;
    out.extend((0..count).map(|index| {
        let rest = &data[index * width..];
        let bytes = rest
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
        bytemuck::pod_read_unaligned::<T>(
            &(i128::from_be_bytes(bytes) >> (128 - 8 * width)).to_le_bytes()[..size_of::<T>()],
        )
    }));
    Ok(count * width)
}

pub fn text(data: &[u8], count: usize, _width: usize, out: &mut Vec<i128>) -> Decoded<usize> {
    let mut rest = data;
    // UTF-8 is validated over many strings at once, length prefixes included, since those are
    // usually valid UTF-8 too. A string that lies within the stretch in `checked` is not validated
    // again.
    let mut checked = "";
    let mut checked_at = 0;
    for left in (1..=count).rev() {
        let (len, after) = rest.split_first_chunk().ok_or(CUT_SHORT)?;
        let len = u32::from_le_bytes(*len) as usize;
        let start = data.len() - after.len();
        rest = after
            .get(len..)
            .filter(|_| len <= Text::MAX_BYTES)
            .ok_or(CUT_SHORT)?;
        if start + len > checked_at + checked.len() {
            (checked_at, checked) = (
                start,
                valid_start(&after[..after.len().min(len + (16 * left).min(8192))]),
            );
        }
        checked
            .get(start - checked_at..start - checked_at + len)
            .ok_or("its text is not UTF-8")?;
        out.push(Text::within(data, start, len).0 as i128);
    }
    Ok(data.len() - rest.len())
}

/// The bytes that the first `count` texts take.
pub fn text_length(data: &[u8], count: usize) -> Result<usize, &'static str> {
    let mut rest = data;
    for _ in 0..count {
        let (len, after) = rest.split_first_chunk().ok_or(CUT_SHORT)?;
        rest = after
            .get(u32::from_le_bytes(*len) as usize..)
            .ok_or(CUT_SHORT)?;
    }
    Ok(data.len() - rest.len())
}

fn valid_start(bytes: &[u8]) -> &str {
    simdutf8::compat::from_utf8(bytes)
        .or_else(|fault| simdutf8::compat::from_utf8(&bytes[..fault.valid_up_to()]))
        .unwrap_or("")
}
