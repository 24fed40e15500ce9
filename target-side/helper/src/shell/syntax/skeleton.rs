//! A command's keywords and operators alone, with what each placeholder stands for.

use std::collections::HashMap;
use std::mem::take;

use super::{Item, Joint, Loop, Parsed, Redirect, SyntaxError, Word};

/// What the skeleton's token at some offset stands for.
pub(super) enum Piece {
    Commands(Vec<Item>),
    Opening { joint: Joint, negated: bool, header: Header },
    Patterns(Vec<Word>),
}

pub(super) enum Header {
    Plain,
    For(Loop),
    Case(Word),
    Function(String),
}

#[derive(Default)]
pub(super) struct Skeleton {
    pub(super) text: String,
    pub(super) pieces: HashMap<usize, Piece>,
    /// The redirections of compound commands, by the offset of their end.
    pub(super) redirects: HashMap<usize, Vec<Redirect>>,
    pub(super) joint: Joint,
    pub(super) negated: bool,
    pub(super) after_command: bool,
    last_leaf: Option<usize>,
    pub(super) open: usize,
}

impl Skeleton {
    pub(super) fn operator(&mut self, text: &str, joint: Joint) -> Parsed<()> {
        if !take(&mut self.after_command) {
            return Err(SyntaxError::Unexpected(text.trim().into()));
        }
        self.text += text;
        self.joint = joint;
        Ok(())
    }

    pub(super) fn keyword(&mut self, text: &str) {
        if take(&mut self.after_command) {
            self.text += "; ";
        }
        self.text += text;
        self.text.push(' ');
        (self.joint, self.last_leaf) = (Joint::Sequence, None);
    }

    pub(super) fn opening(&mut self, text: &str, header: Header) {
        let piece = Piece::Opening { joint: self.joint, negated: take(&mut self.negated), header };
        self.pieces.insert(self.text.len(), piece);
        self.keyword(text);
    }

    /// Neighbouring simple commands share one leaf, so a script without keywords needs no further parsing.
    pub(super) fn leaf(&mut self, mut item: Item) {
        (item.joint, item.negated) = (take(&mut self.joint), take(&mut self.negated));
        let offset = self.last_leaf.unwrap_or(self.text.len());
        if let Piece::Commands(items) = self.pieces.entry(offset).or_insert_with(|| Piece::Commands(Vec::new())) {
            items.push(item);
        }
        self.text.truncate(offset);
        self.text += "c ";
        (self.last_leaf, self.after_command) = (Some(offset), true);
    }
}
