//! Routines on text. Positions count code points from 0, and those that take `out` append to it.

mod pattern;

pub use pattern::{HEAP_BYTES_PER_THREAD, Pattern};

#[inline]
pub fn len(text: &str) -> i64 {
    text.chars().count() as i64
}

/// Appends at most three times the bytes of `text`.
pub fn upper(text: &str, out: &mut String) {
    if text.is_ascii() {
        append(text, out).make_ascii_uppercase();
    } else {
        out.extend(text.chars().flat_map(char::to_uppercase));
    }
}

/// Appends at most three times the bytes of `text`.
pub fn lower(text: &str, out: &mut String) {
    if text.is_ascii() {
        append(text, out).make_ascii_lowercase();
    } else if text.contains('Σ') {
        // The one letter whose lower case depends on its neighbours.
        out.push_str(&text.to_lowercase());
    } else {
        out.extend(text.chars().flat_map(char::to_lowercase));
    }
}

fn append<'a>(text: &str, out: &'a mut String) -> &'a mut str {
    let start = out.len();
    out.push_str(text);
    &mut out[start..]
}

#[inline]
pub fn trim(text: &str) -> &str {
    text.trim()
}

/// The part of `text` inside the window of `length` from `start`. A negative `start` counts from the end.
pub fn slice(text: &str, start: i64, length: i64) -> &str {
    let start = if start < 0 { start + len(text) } else { start };
    let end = start.saturating_add(length.max(0)).max(0);
    let start = start.max(0);
    let rest = &text[byte_offset(text, start)..];
    &rest[..byte_offset(rest, end - start)]
}

/// Where the code point at a non-negative `position` starts, or the end of `text`.
fn byte_offset(text: &str, position: i64) -> usize {
    let position = position.min(text.len() as i64) as usize;
    if text.as_bytes()[..position].is_ascii() {
        return position;
    }
    text.char_indices()
        .nth(position)
        .map_or(text.len(), |(offset, _)| offset)
}

/// Replaces every `old`, unless it is empty. If that would append more than `max_bytes`, it appends
/// nothing and gives false.
pub fn replace(text: &str, old: &str, new: &str, out: &mut String, max_bytes: usize) -> bool {
    let start = out.len();
    let mut push = |piece: &str| {
        let fits = piece.len() <= max_bytes - (out.len() - start);
        if fits {
            out.push_str(piece);
        }
        fits
    };
    let fits = parts(text, old)
        .enumerate()
        .all(|(index, part)| (index == 0 || push(new)) && push(part));
    if !fits {
        out.truncate(start);
    }
    fits
}

/// A negative `index` counts from the end. An empty separator leaves the text as one part.
pub fn split_part<'a>(text: &'a str, separator: &str, index: i64) -> Option<&'a str> {
    // Counting forward keeps the parts the same where separators overlap.
    let index = if index < 0 {
        index + parts(text, separator).count() as i64
    } else {
        index
    };
    parts(text, separator).nth(usize::try_from(index).ok()?)
}

/// Unlike `str::split`, this prepares no searcher, which would cost more than a short cell does.
fn parts<'a>(text: &'a str, separator: &str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let current = rest?;
        let found = match separator.as_bytes() {
            [] => None,
            [byte] => memchr::memchr(*byte, current.as_bytes()),
            bytes => memchr::memmem::find(current.as_bytes(), bytes),
        };
        rest = found.map(|at| &current[at + separator.len()..]);
        Some(&current[..found.unwrap_or(current.len())])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn appended(routine: fn(&str, &mut String), text: &str) -> String {
        let mut out = String::from("Kept ");
        routine(text, &mut out);
        out.strip_prefix("Kept ").unwrap().to_owned()
    }

    #[test]
    fn case_follows_unicode() {
        for text in ["", "Abc1", "Straße", "ΟΔΟΣ ΣΑΣ", "İǅΐ"] {
            assert_eq!(appended(upper, text), text.to_uppercase());
            assert_eq!(appended(lower, text), text.to_lowercase());
        }
    }

    #[test]
    fn no_letter_more_than_triples() {
        for letter in '\0'..=char::MAX {
            let upper: usize = letter.to_uppercase().map(char::len_utf8).sum();
            let lower: usize = letter.to_lowercase().map(char::len_utf8).sum();
            assert!(upper.max(lower) <= 3 * letter.len_utf8(), "{letter}");
        }
    }

    #[test]
    fn a_slice_is_the_text_inside_its_window() {
        let numbers = || (-8..8).chain([i64::MIN, i64::MAX]);
        for text in ["", "hello", "aë😀bc"] {
            for (start, length) in
                numbers().flat_map(|start| numbers().map(move |length| (start, length)))
            {
                let first = i128::from(start) + if start < 0 { len(text).into() } else { 0 };
                let window = first..first + i128::from(length);
                let inside = text
                    .chars()
                    .zip(0..)
                    .filter(|(_, position)| window.contains(position));
                assert_eq!(
                    slice(text, start, length),
                    inside.map(|(letter, _)| letter).collect::<String>()
                );
            }
        }
    }

    #[test]
    fn replacing_keeps_to_its_allowance() {
        let mut out = String::from(">");
        assert!(!replace("aëaë", "ë", "xyz", &mut out, 7));
        assert!(replace("aëaë", "ë", "xyz", &mut out, 8));
        assert!(replace("|b", "", "x", &mut out, usize::MAX));
        assert_eq!(out, ">axyzaxyz|b");
    }

    #[test]
    fn parts_count_from_either_end() {
        assert_eq!(
            [0, 1, 2, -1, -3].map(|index| split_part("a--ë", "-", index)),
            ["a", "", "ë", "ë", "a"].map(Some)
        );
        assert_eq!(
            [3, -4, i64::MIN, i64::MAX].map(|index| split_part("a--ë", "-", index)),
            [None; 4]
        );
        assert_eq!(
            [split_part("aaa", "aa", -1), split_part("ab", "", 0)],
            [Some("a"), Some("ab")]
        );
    }
}
