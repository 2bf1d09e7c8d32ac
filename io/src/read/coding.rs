//! Merges the dictionaries of a column's chunks into one, so that a code means the same text in every row.

use super::part::Dictionaries;
use flux_ir::{Lane, Limit, TextLaneBuilder};
use indexmap::IndexSet;

pub struct Coding {
    /// They ascend from the empty text, so codes sort as their texts do.
    pub texts: Lane,
    /// For each of the stored dictionaries, the code of each entry.
    pub codes: Vec<Vec<i64>>,
    /// For each chunk of the table, the place of its dictionary among those.
    pub of_chunk: Vec<usize>,
}

fn texts_of(lane: &Lane) -> impl Iterator<Item = &str> + Clone {
    (0..lane.len()).map(|entry| lane.str(entry))
}

impl Coding {
    /// `parts` has those of each of the table's files in turn.
    pub fn new(parts: &[Dictionaries]) -> Coding {
        let mut of_chunk = Vec::new();
        let mut lanes = Vec::new();
        for part in parts {
            of_chunk.extend(part.of_chunk.iter().map(|own| lanes.len() + own));
            lanes.extend(&part.entries);
        }
        if let [only] = lanes[..]
            && texts_of(only).next() == Some("")
            && texts_of(only).is_sorted_by(|a, b| a < b)
        {
            return Coding {
                texts: only.clone(),
                codes: vec![Vec::from_iter(0..only.len() as i64)],
                of_chunk,
            };
        }
        let mut all = IndexSet::<&str, foldhash::fast::RandomState>::from_iter([""]);
        let mut codes =
            Vec::from_iter(lanes.iter().map(|lane| {
                Vec::from_iter(texts_of(lane).map(|text| all.insert_full(text).0 as i64))
            }));
        // Most texts differ in their first bytes, which compare quicker as a number.
        let start = |text: &str| {
            (0..8).fold(0, |start, at| {
                start << 8 | u64::from(*text.as_bytes().get(at).unwrap_or(&0))
            })
        };
        let mut order = Vec::from_iter(
            all.iter()
                .enumerate()
                .map(|(place, &text)| (start(text), text, place)),
        );
        order.sort_unstable();
        let mut texts = TextLaneBuilder::with_capacity(all.len());
        let mut ranks = vec![0; all.len()];
        for (rank, (_, text, place)) in (0..).zip(order) {
            ranks[place] = rank;
            texts.push(text);
        }
        codes
            .iter_mut()
            .flatten()
            .for_each(|code| *code = ranks[*code as usize]);
        Coding {
            texts: texts.finish(),
            codes,
            of_chunk,
        }
    }

    /// The codes of a range of text, whose upper end may have been cut short.
    pub fn range(&self, range: Option<(Limit, Limit)>) -> Option<(Limit, Limit)> {
        let (Limit::Text(low), Limit::Text(high)) = range? else {
            return None;
        };
        let count = |is_before: &dyn Fn(&[u8]) -> bool| {
            let cells = self.texts.cells::<i128>();
            cells.partition_point(|cell| {
                is_before(
                    self.texts
                        .str(cells.element_offset(cell).unwrap_or_default())
                        .as_bytes(),
                )
            }) as i128
        };
        let first = count(&|text| text < &low[..]);
        let last = count(&|text| text[..text.len().min(high.len())] <= high[..]) - 1;
        (first <= last).then_some((Limit::Whole(first), Limit::Whole(last)))
    }
}
