//! Fast paths for Arrow's three layouts of text, a span of rows at a time: validating it, measuring
//! it and making cells.

#![expect(unsafe_code, reason = "text cells point into Arrow's buffers")]

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericStringArray, OffsetSizeTrait, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use flux_ir::{Lane, Text, TextSize};
use std::ops::Range;
use std::sync::Arc;

const HIGH_BITS: u128 = 0x8080_8080_8080_8080_8080_8080 << 32;

pub fn is_text(ty: &DataType) -> bool {
    matches!(
        ty,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View
    )
}

/// Whether the type is text, or has text nested in it at any depth.
pub fn has_text(ty: &DataType) -> bool {
    is_text(ty) || super::children(ty).into_iter().any(has_text)
}

/// Whether these rows of an array that nothing has checked yet are whole UTF-8 strings within its buffers.
pub fn are_sound(array: &dyn Array, rows: Range<usize>) -> bool {
    match array.data_type() {
        DataType::Utf8 => offsets_are_sound(array.as_string::<i32>(), rows),
        DataType::LargeUtf8 => offsets_are_sound(array.as_string::<i64>(), rows),
        _ => views_are_sound(array.as_string_view(), rows),
    }
}

fn offsets_are_sound<O: OffsetSizeTrait>(
    array: &GenericStringArray<O>,
    rows: Range<usize>,
) -> bool {
    let offsets = &array.value_offsets()[rows.start..=rows.end];
    let ascend = offsets
        .iter()
        .zip(&offsets[1..])
        .fold(true, |ascend, (start, end)| ascend & (start <= end));
    let first = offsets[0].as_usize();
    let last = offsets[rows.len()].as_usize();
    let Some(bytes) = array.value_data().get(first..last).filter(|_| ascend) else {
        return false;
    };
    let is_cut_well = |text: &str| {
        offsets
            .iter()
            .all(|offset| text.is_char_boundary(offset.as_usize() - first))
    };
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok_and(is_cut_well)
}

fn views_are_sound(array: &StringViewArray, rows: Range<usize>) -> bool {
    let views = &array.views()[rows];
    // Fast path: the view of an inline ASCII string has no bits set but its length and the low
    // seven of each byte. If all the views are like that, Arrow's slower validation is not needed.
    let (stray, longest) = views.iter().fold((0, 0), |(stray, longest), &view| {
        (
            stray | view & !(Text::held_bytes(view as u32 as usize) & !HIGH_BITS),
            longest.max(view as u32),
        )
    });
    (stray >> 32 == 0 && longest as usize <= Text::INLINE_BYTES)
        || arrow_data::validate_string_view(views, array.data_buffers()).is_ok()
}

/// Upper bounds that cover the cells under nulls too. It trusts nothing but the array's lengths.
pub fn measure(array: &dyn Array) -> Option<TextSize> {
    fn by_offsets<O: OffsetSizeTrait>(array: &GenericStringArray<O>) -> TextSize {
        let offsets = array.value_offsets();
        by_lengths(
            offsets
                .iter()
                .zip(&offsets[1..])
                .map(|(start, end)| end.as_usize().wrapping_sub(start.as_usize()) as u32),
        )
    }
    Some(match array.data_type() {
        DataType::Utf8 => by_offsets(array.as_string::<i32>()),
        DataType::LargeUtf8 => by_offsets(array.as_string::<i64>()),
        DataType::Utf8View if array.as_string_view().data_buffers().is_empty() => TextSize {
            longest: Text::INLINE_BYTES as u64,
            total: 0,
        },
        DataType::Utf8View => by_lengths(
            array
                .as_string_view()
                .views()
                .iter()
                .map(|view| *view as u32),
        ),
        DataType::Dictionary(..) => {
            let longest = measure(array.as_any_dictionary().values())?.longest;
            crate::read::part::repeated_text(longest, array.len() as u64)
        }
        _ => return None,
    })
}

fn by_lengths(lengths: impl Iterator<Item = u32> + Clone) -> TextSize {
    // Most columns have no long text. A length is at most 12 exactly when both it and it plus 3 are
    // below 16, so one OR over all the lengths shows this without a branch for each row.
    let is_long = |len: u32| len as usize > Text::INLINE_BYTES;
    if lengths
        .clone()
        .fold(0, |bits, len| bits | len | len.wrapping_add(3))
        < 16
    {
        return TextSize {
            longest: Text::INLINE_BYTES as u64,
            total: 0,
        };
    }
    let (longest, total) = lengths.fold((0, 0u64), |(longest, total), len| {
        (
            len.max(longest),
            total + u64::from(len) * u64::from(is_long(len)),
        )
    });
    TextSize {
        longest: u64::from(longest).min(Text::MAX_BYTES as u64),
        total,
    }
}

/// The cells of sound rows. `None` if one may be too long.
pub fn cells(array: &ArrayRef, rows: Range<usize>) -> Option<Lane> {
    fn by_offsets<O: OffsetSizeTrait>(
        array: &GenericStringArray<O>,
        rows: Range<usize>,
    ) -> Option<Vec<i128>> {
        let offsets = &array.value_offsets()[rows.start..=rows.end];
        let bytes = array.value_data();
        let cell = |(start, end): (&O, &O)| {
            Text::within(bytes, start.as_usize(), (*end - *start).as_usize()).0 as i128
        };
        ((offsets[rows.len()] - offsets[0]).as_usize() <= Text::MAX_BYTES)
            .then(|| offsets.iter().zip(&offsets[1..]).map(cell).collect())
    }
    let nulls = array
        .nulls()
        .map(|nulls| nulls.slice(rows.start, rows.len()));
    let cells = match array.data_type() {
        DataType::Utf8 => without_hidden(by_offsets(array.as_string::<i32>(), rows)?, nulls),
        DataType::LargeUtf8 => without_hidden(by_offsets(array.as_string::<i64>(), rows)?, nulls),
        DataType::Utf8View => by_views(array.as_string_view(), rows, nulls)?,
        _ => return None,
    };
    // SAFETY: the rows are sound, and the long cells point into the array's buffers, which never change.
    Some(unsafe { Lane::text(cells, Arc::new(array.clone())) })
}

/// Empties the cells of null rows. Arrow may leave any string under a null, and a long one would be
/// copied later without being counted in the memory bound.
fn without_hidden(mut cells: Vec<i128>, nulls: Option<NullBuffer>) -> Buffer {
    if let Some(nulls) = nulls {
        cells
            .iter_mut()
            .zip(&nulls)
            .for_each(|(cell, is_there)| *cell &= -i128::from(is_there));
    }
    Buffer::from_vec(cells)
}

/// An inline view has the same bits as a text cell, so only the long ones need converting.
fn by_views(
    array: &StringViewArray,
    rows: Range<usize>,
    nulls: Option<NullBuffer>,
) -> Option<Buffer> {
    let views = array.views().slice(rows.start, rows.len());
    let buffers = array.data_buffers();
    if align_of::<u128>() == 16
        && (buffers.is_empty() || Text::are_all_inline(bytemuck::cast_slice(&views)))
    {
        return Some(views.into_inner());
    }
    let cell = |&view: &u128| match Text(view).is_inline() {
        true => view as i128,
        false => {
            Text::within(
                &buffers[(view >> 64) as u32 as usize],
                (view >> 96) as usize,
                Text(view).len(),
            )
            .0 as i128
        }
    };
    let fits = buffers.iter().all(|buffer| buffer.len() <= Text::MAX_BYTES)
        || views
            .iter()
            .all(|view| Text(*view).len() <= Text::MAX_BYTES);
    fits.then(|| without_hidden(views.iter().map(cell).collect(), nulls))
}
