//! Summarizes each column of a regular CSV block for kind inference, without parsing any one cell.

#![allow(unsafe_code, reason = "calls AVX2 code, on x86-64 only")]

use super::records::Block;
use super::tallies::Tallies;
use crate::read::text::Shape;

/// Keeps its buffers from one block to the next.
#[derive(Default)]
pub struct ShapeScanner {
    tallies: Tallies,
    shapes: Vec<Shape>,
}

impl ShapeScanner {
    /// `None` if the block is not regular, if some cell starts with padding, or if this machine has no quick way.
    pub fn shapes(
        &mut self,
        data: &[u8],
        block: &Block,
        separator: u8,
        decimal_mark: u8,
    ) -> Option<&[Shape]> {
        let (edges, stride) = block.regular_edges()?;
        self.tallies.by_first_column.clear();
        self.tallies.by_first_column.resize(stride, [0; 3]);
        self.count_quickly(data, edges, [separator, decimal_mark])?;
        self.shapes.clear();
        self.shapes.extend((0..stride).map(|column| {
            let longest = self.tallies.most_steps[column..]
                .iter()
                .step_by(stride)
                .max()
                .map_or(0, |step| *step as usize - 1);
            let has_empty = self.tallies.least_steps[column..]
                .iter()
                .step_by(stride)
                .any(|step| *step == 1);
            Shape {
                longest,
                has_empty,
                ..Shape::default()
            }
        }));
        for (first, [others, fractions, wholes]) in self.tallies.by_first_column.iter().enumerate()
        {
            let cells = 64 - (others | fractions | wholes).leading_zeros();
            for (cell, column) in (0..cells).zip((first..stride).chain((0..stride).cycle())) {
                let shape = &mut self.shapes[column];
                shape.has_others |= others >> cell & 1 != 0;
                shape.has_fractions |= fractions >> cell & 1 != 0;
                shape.has_wholes |= wholes >> cell & 1 != 0;
            }
        }
        Some(&self.shapes)
    }

    #[cfg(target_arch = "x86_64")]
    fn count_quickly(&mut self, data: &[u8], edges: &[usize], marks: [u8; 2]) -> Option<()> {
        super::avx2::is_available().then_some(())?;
        // SAFETY: the processor has what `avx2` needs.
        unsafe { super::avx2::tally(&mut self.tallies, data, edges, marks) }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn count_quickly(&mut self, _data: &[u8], _edges: &[usize], _marks: [u8; 2]) -> Option<()> {
        None
    }
}
