//! Finds any of thousands of needles while looking at one place in eight.
//!
//! A general automaton reads every byte, and takes longer to build than a hook may run.

use std::ops::Range;

use super::hit::part;

const GRAM: usize = 4;
const WIDE_STRIDE: usize = 8;
/// No needle is shorter.
pub(super) const SHORTEST: usize = GRAM + 1;

/// Text to look for.
pub(super) struct Needle {
    pub(super) text: Vec<u8>,
    /// Line ends may interrupt it, as they do base64.
    pub(super) may_wrap: bool,
}

/// Four bytes of a needle, and where they stand in it.
struct Gram {
    bytes: u32,
    needle: usize,
    offset: usize,
}

/// Needles that are long enough to cover one of the places sampled at `stride`, wherever they stand.
struct Tier {
    stride: usize,
    /// Sorted by their bytes.
    grams: Vec<Gram>,
    /// A bit for each hash that some gram has.
    filter: Vec<u64>,
    shift: u32,
}

fn hash(bytes: u32, shift: u32) -> usize {
    (bytes.wrapping_mul(0x9E37_79B1) >> shift) as usize
}

impl Tier {
    fn new<'a>(stride: usize, needles: impl Iterator<Item = (usize, &'a Needle)>) -> Self {
        let mut grams = Vec::new();
        for (needle, Needle { text, may_wrap }) in needles {
            // A line end within one end of the needle leaves the other end whole.
            let places = text.len().saturating_sub(GRAM - 1);
            let at_end = places.saturating_sub(stride).max(stride)..if *may_wrap { places } else { 0 };
            grams.extend((0..stride).chain(at_end).filter_map(|offset| {
                Some(Gram { bytes: u32::from_le_bytes(*text.get(offset..)?.first_chunk()?), needle, offset })
            }));
        }
        grams.sort_unstable_by_key(|gram| gram.bytes);
        let bits = (grams.len() * 128).next_power_of_two().clamp(1 << 12, 1 << 23);
        let (mut filter, shift) = (vec![0; bits / 64], 32 - bits.ilog2());
        for bit in grams.iter().map(|gram| hash(gram.bytes, shift)) {
            filter.get_mut(bit / 64).into_iter().for_each(|word| *word |= 1 << (bit % 64));
        }
        Self { stride, grams, filter, shift }
    }

    fn candidates(&self, text: &[u8], mut each: impl FnMut(usize, &Gram)) {
        let mut at = 0;
        while let Some(bytes) = part(text, at..).first_chunk().map(|bytes| u32::from_le_bytes(*bytes)) {
            let bit = hash(bytes, self.shift);
            if self.filter.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1) {
                let from = self.grams.iter().skip(self.grams.partition_point(|gram| gram.bytes < bytes));
                from.take_while(|gram| gram.bytes == bytes).for_each(|gram| each(at, gram));
            }
            at += self.stride;
        }
    }
}

/// How many bytes of `text` spell `wanted`, if they do.
fn length_of<'a>(
    wanted: impl Iterator<Item = &'a u8>,
    text: impl Iterator<Item = &'a u8>,
    may_wrap: bool,
) -> Option<usize> {
    let mut text = text.zip(1..).filter(|(byte, _)| !(may_wrap && b"\r\n".contains(byte)));
    wanted.into_iter().try_fold(0, |_, byte| text.next().filter(|(found, _)| *found == byte).map(|(_, count)| count))
}

/// Needles, ready to be searched for.
pub(super) struct Index {
    needles: Vec<Needle>,
    tiers: Vec<Tier>,
}

impl Index {
    pub(super) fn new(needles: Vec<Needle>) -> Self {
        let stride_for = |needle: &Needle| {
            let whole = if needle.may_wrap { needle.text.len().div_ceil(2) } else { needle.text.len() };
            [WIDE_STRIDE, 4].into_iter().find(|stride| whole >= stride + GRAM - 1).unwrap_or(2)
        };
        let tier = |stride| Tier::new(stride, needles.iter().enumerate().filter(|(_, it)| stride_for(it) == stride));
        let tiers = [WIDE_STRIDE, 4, 2].into_iter().map(tier).filter(|tier| !tier.grams.is_empty()).collect();
        Self { needles, tiers }
    }

    pub(super) fn longest(&self) -> usize {
        self.needles.iter().map(|needle| needle.text.len()).max().unwrap_or_default()
    }

    /// Gives each needle's number and place, in no order, and perhaps twice.
    pub(super) fn find(&self, text: &[u8], mut found: impl FnMut(usize, Range<usize>)) {
        let place = |at: usize, gram: &Gram| {
            let Needle { text: needle, may_wrap } = self.needles.get(gram.needle)?;
            let (head, tail) = needle.split_at_checked(gram.offset)?;
            let after = length_of(tail.iter(), part(text, at..).iter(), *may_wrap)?;
            Some(at - length_of(head.iter().rev(), part(text, ..at).iter().rev(), *may_wrap)?..at + after)
        };
        for tier in &self.tiers {
            tier.candidates(text, |at, gram| place(at, gram).into_iter().for_each(|range| found(gram.needle, range)));
        }
    }
}
