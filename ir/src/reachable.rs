//! Finds the nodes that some roots need, in an arena whose inputs come before their users.

/// The numbers of the `roots` and of all that they need, ascending. `inputs` gives those to follow from one.
pub fn reachable<I: Iterator<Item = usize>>(
    roots: impl IntoIterator<Item = usize>,
    mut inputs: impl FnMut(usize) -> I,
) -> Vec<usize> {
    // A bit for each node that is needed and not yet visited. Taking the highest first visits each once.
    let mut pending = Vec::<u64>::new();
    for root in roots {
        pending.resize(pending.len().max(root / 64 + 1), 0);
        pending[root / 64] |= 1 << (root % 64);
    }
    let mut found = Vec::new();
    for word in (0..pending.len()).rev() {
        while let Some(bit) = pending[word].checked_ilog2() {
            pending[word] ^= 1 << bit;
            let node = 64 * word + bit as usize;
            found.push(node);
            inputs(node).for_each(|input| pending[input / 64] |= 1 << (input % 64));
        }
    }
    found.reverse();
    found
}
