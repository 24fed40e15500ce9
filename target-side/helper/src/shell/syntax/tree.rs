//! Parses a skeleton with tree-sitter, and puts back what the lexer set aside.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::skeleton::{Header, Piece, Skeleton};
use super::{Command, Item, Parsed, Script, SyntaxError, Word};

/// Only a backstop: parsing ends at the first error, before recovery can run away.
const DEADLINE: Duration = Duration::from_secs(2);

thread_local! {
    static PARSER: RefCell<Option<Parser>> = const { RefCell::new(None) };
}

pub(super) fn build(mut skeleton: Skeleton) -> Parsed<Script> {
    if matches!(skeleton.text.as_str(), "" | "c " | "c ; ") {
        return Ok(if let Some(Piece::Commands(items)) = skeleton.pieces.remove(&0) { items } else { Vec::new() });
    }
    let tree = parse(skeleton.text.as_bytes()).filter(|tree| !tree.root_node().has_error());
    let script = tree.and_then(|tree| skeleton.script(&children(tree.root_node())));
    // A piece left over would be a command that nobody judges.
    script.filter(|_| skeleton.pieces.is_empty() && skeleton.redirects.is_empty()).ok_or(SyntaxError::Structure)
}

fn parse(text: &[u8]) -> Option<Tree> {
    PARSER.with_borrow_mut(|kept| {
        let mut parser = kept.take().or_else(|| {
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
        })?;
        let started = Instant::now();
        let mut progress = |state: &ParseState| match state.has_error() || started.elapsed() > DEADLINE {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(&mut |at, _| text.get(at..).unwrap_or_default(), None, Some(options))?;
        *kept = Some(parser);
        Some(tree)
    })
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

impl Skeleton {
    fn script(&mut self, nodes: &[Node]) -> Option<Script> {
        let mut script = Script::new();
        let mut pending: Vec<Node> = nodes.iter().rev().copied().collect();
        while let Some(node) = pending.pop() {
            match node.kind() {
                _ if !node.is_named() => {}
                "list" | "pipeline" | "do_group" => pending.extend(children(node).into_iter().rev()),
                _ => match self.pieces.remove(&node.start_byte())? {
                    Piece::Commands(items) => script.extend(items),
                    Piece::Opening { joint, negated, header } => {
                        let command = self.compound(node, header)?;
                        let redirects = self.redirects.remove(&node.end_byte()).unwrap_or_default();
                        script.push(Item { joint, negated, command, redirects, text: "".into() });
                    }
                    Piece::Patterns(_) => return None,
                },
            }
        }
        Some(script)
    }

    fn compound(&mut self, node: Node, header: Header) -> Option<Command> {
        let parts = children(node);
        Some(match (node.kind(), header) {
            ("compound_statement", _) => Command::Group(self.script(&parts)?),
            ("subshell", _) => Command::Subshell(self.script(&parts)?),
            ("if_statement", _) => self.conditional(&parts)?,
            ("while_statement", _) => {
                let (body, condition) = parts.split_last()?;
                let until = parts.first()?.kind() == "until";
                Command::While { until, condition: self.script(condition)?, body: self.script(&[*body])? }
            }
            ("for_statement", Header::For(header)) => Command::For { header, body: self.script(&[*parts.last()?])? },
            ("case_statement", Header::Case(subject)) => {
                let arms = parts.iter().filter(|part| part.kind() == "case_item").map(|arm| self.arm(*arm));
                Command::Case { subject, arms: arms.collect::<Option<_>>()? }
            }
            ("function_definition", Header::Function(name)) => {
                Command::Function { name, body: Rc::new(self.script(&[*parts.last()?])?) }
            }
            _ => return None,
        })
    }

    fn conditional(&mut self, parts: &[Node]) -> Option<Command> {
        let clauses = parts.iter().position(|part| part.kind().ends_with("_clause")).unwrap_or(parts.len());
        let (first, clauses) = parts.split_at_checked(clauses)?;
        let (mut branches, mut otherwise) = (vec![self.branch(first)?], Script::new());
        for clause in clauses {
            match clause.kind() {
                "elif_clause" => branches.push(self.branch(&children(*clause))?),
                "else_clause" => otherwise = self.script(&children(*clause))?,
                _ => {}
            }
        }
        Some(Command::If { branches, otherwise })
    }

    fn branch(&mut self, parts: &[Node]) -> Option<(Script, Script)> {
        let (condition, body) = parts.split_at_checked(parts.iter().position(|part| part.kind() == "then")?)?;
        Some((self.script(condition)?, self.script(body)?))
    }

    fn arm(&mut self, node: Node) -> Option<(Vec<Word>, Script)> {
        let Piece::Patterns(patterns) = self.pieces.remove(&node.start_byte())? else { return None };
        Some((patterns, self.script(children(node).get(1..)?)?))
    }
}
