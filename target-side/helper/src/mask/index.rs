//! Finds any of thousands of needles while looking at as little as one place in sixteen.
//!
//! A general automaton reads every byte, and takes longer to build than a hook may run.

use std::iter::successors;
use std::ops::Range;

use super::hit::part;

const GRAM: usize = 4;
const STRIDES: [usize; 4] = [16, 8, 4, 2];
const NONE: u32 = u32::MAX;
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
    needle: u32,
    offset: u32,
    /// The place of the one before it in its bucket.
    earlier: u32,
}

/// Needles that are long enough to cover one of the places sampled at `stride`, wherever they stand.
struct Tier {
    stride: usize,
    grams: Vec<Gram>,
    /// For each bucket, two bits for each of its grams. That rules out nearly all places.
    filters: Vec<u64>,
    /// For each bucket, the place of its last gram.
    buckets: Vec<u32>,
}

/// The bucket among `count`, which is a power of two, and the bits in its filter.
fn hash(bytes: u32, count: usize) -> (usize, u64) {
    let mixed = u64::from(bytes).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed >> 32) as usize & (count - 1), 1 << (mixed >> 58) | 1 << (mixed >> 52 & 63))
}

impl Tier {
    fn new<'a>(stride: usize, needles: impl Iterator<Item = (u32, &'a Needle)>) -> Self {
        let mut grams = Vec::new();
        for (needle, Needle { text, may_wrap }) in needles {
            // A line end within one end of the needle leaves the other end whole.
            let places = text.len().saturating_sub(GRAM - 1);
            let at_end = places.saturating_sub(stride).max(stride)..if *may_wrap { places } else { 0 };
            grams.extend((0..stride).chain(at_end).filter_map(|offset| {
                let bytes = u32::from_le_bytes(*text.get(offset..)?.first_chunk()?);
                Some(Gram { bytes, needle, offset: offset.try_into().ok()?, earlier: NONE })
            }));
        }
        let count = (grams.len() / 2).next_power_of_two().max(256);
        let (mut filters, mut buckets) = (vec![0; count], vec![NONE; count]);
        for (gram, place) in grams.iter_mut().zip(0..) {
            let (bucket, bits) = hash(gram.bytes, count);
            if let (Some(filter), Some(last)) = (filters.get_mut(bucket), buckets.get_mut(bucket)) {
                *filter |= bits;
                gram.earlier = std::mem::replace(last, place);
            }
        }
        Self { stride, grams, filters, buckets }
    }

    fn candidates(&self, text: &[u8], mut each: impl FnMut(usize, &Gram)) {
        let gram_at = |place: &u32| self.grams.get(*place as usize);
        let mut at = 0;
        while let Some(bytes) = part(text, at..).first_chunk().map(|bytes| u32::from_le_bytes(*bytes)) {
            let (bucket, bits) = hash(bytes, self.filters.len());
            if self.filters.get(bucket).is_some_and(|filter| filter & bits == bits) {
                let in_bucket = successors(self.buckets.get(bucket).and_then(gram_at), |gram| gram_at(&gram.earlier));
                in_bucket.filter(|gram| gram.bytes == bytes).for_each(|gram| each(at, gram));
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
            STRIDES.into_iter().find(|stride| whole >= stride + GRAM - 1).unwrap_or(2)
        };
        let tier = |stride| Tier::new(stride, (0..).zip(&needles).filter(|(_, it)| stride_for(it) == stride));
        let tiers = STRIDES.into_iter().map(tier).filter(|tier| !tier.grams.is_empty()).collect();
        Self { needles, tiers }
    }

    pub(super) fn longest(&self) -> usize {
        self.needles.iter().map(|needle| needle.text.len()).max().unwrap_or_default()
    }

    /// Gives each needle's number and place, in no order, and perhaps twice.
    pub(super) fn find(&self, text: &[u8], mut found: impl FnMut(usize, Range<usize>)) {
        let place = |at: usize, gram: &Gram| {
            let Needle { text: needle, may_wrap } = self.needles.get(gram.needle as usize)?;
            let (head, tail) = needle.split_at_checked(gram.offset as usize)?;
            let after = length_of(tail.iter(), part(text, at..).iter(), *may_wrap)?;
            Some(at - length_of(head.iter().rev(), part(text, ..at).iter().rev(), *may_wrap)?..at + after)
        };
        for tier in &self.tiers {
            tier.candidates(text, |at, gram| {
                place(at, gram).into_iter().for_each(|range| found(gram.needle as usize, range))
            });
        }
    }
}
