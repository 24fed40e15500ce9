//! Parses the expression of `find`.

use std::slice::Iter;

use regex_lite::{Regex, RegexBuilder};

use crate::shell::pattern::Pattern;
use crate::shell::syntax::MOST_NESTING;
use crate::shell::text::{is_exact, listed};

const VALUED: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -inum -links -perm -samefile \
    -uid -used -user -context";

pub(super) enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
    Name {
        pattern: Pattern,
        whole_path: bool,
        folds_case: bool,
    },
    Regex(Regex),
    Type(String),
    /// `-xtype l`
    BrokenLink,
    Empty,
    /// The file's age or size, in `unit`s, against a number such as `+7`.
    Age {
        unit: u64,
        wanted: String,
    },
    Size(String),
    Prune,
    /// An index into [`Expression::actions`].
    Act(usize),
    Always(bool),
    /// A test that is not worked out, and so may hold for any file.
    Maybe,
}

pub(super) enum Action {
    Print(char),
    /// Prints something other than the bare name.
    Describe,
    Delete,
    Run {
        command: Vec<String>,
        at_once: bool,
        in_directory: bool,
    },
    WriteTo(String),
}

#[derive(Default)]
pub(super) struct Expression {
    pub(super) actions: Vec<Action>,
    pub(super) least_depth: usize,
    pub(super) most_depth: Option<usize>,
    /// It picks files by name, rather than taking a whole tree.
    pub(super) names_files: bool,
    /// The patterns of `-name`, as written.
    pub(super) names: Vec<String>,
    extended_regex: bool,
    negations: usize,
}

fn peek<'a>(words: &Iter<'a, String>) -> Option<&'a str> {
    words.as_slice().first().map(String::as_str)
}

impl Expression {
    pub(super) fn parse(words: &[String]) -> Option<(Self, Test)> {
        let (mut expression, mut words) = (Self::default(), words.iter());
        let mut test = expression.any(&mut words, 0).filter(|_| words.len() == 0)?;
        if expression.actions.is_empty() {
            test = Test::All(vec![test, expression.act(Action::Print('\n'))]);
        }
        Some((expression, test))
    }

    fn act(&mut self, action: Action) -> Test {
        self.actions.push(action);
        Test::Act(self.actions.len() - 1)
    }

    fn any(&mut self, words: &mut Iter<String>, depth: usize) -> Option<Test> {
        let mut choices = Vec::new();
        loop {
            let mut all = Vec::new();
            while peek(words).is_some_and(|word| !listed("-o -or )", word)) {
                all.push(self.single(words, depth)?);
            }
            choices.push(Test::All(all));
            if peek(words).is_none_or(|word| word == ")") {
                return Some(Test::Any(choices));
            }
            words.next();
        }
    }

    fn single(&mut self, words: &mut Iter<String>, depth: usize) -> Option<Test> {
        let word = words.next().filter(|word| depth < MOST_NESTING && is_exact(word) && *word != ",")?.as_str();
        Some(match word {
            "(" => self.any(words, depth + 1).filter(|_| words.next().is_some())?,
            "!" | "-not" => {
                self.negations += 1;
                let test = self.single(words, depth + 1)?;
                self.negations -= 1;
                Test::Not(Box::new(test))
            }
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename" => {
                let (text, folds_case) = (words.next()?, word.starts_with("-i"));
                self.names_files |=
                    self.negations == 0 && !words.as_slice().iter().take(2).any(|next| next == "-prune");
                self.names.extend((self.negations == 0 && word.ends_with("name")).then(|| text.clone()));
                let pattern =
                    Pattern::new(&if folds_case { text.to_lowercase() } else { text.clone() }.replace('(', "\\("));
                if is_exact(text) && text.len() < 256 {
                    Test::Name { pattern, whole_path: word.len() > 6 || word.ends_with("path"), folds_case }
                } else {
                    Test::Maybe
                }
            }
            "-regex" | "-iregex" => {
                let text = words.next()?;
                let source = if self.extended_regex {
                    text.clone()
                } else {
                    text.replace("\\(", "(").replace("\\)", ")").replace("\\|", "|")
                };
                self.names_files = true;
                let regex = RegexBuilder::new(&format!("^(?:{source})$"))
                    .size_limit(1 << 16)
                    .case_insensitive(word == "-iregex")
                    .build();
                regex.ok().filter(|_| is_exact(text)).map_or(Test::Maybe, Test::Regex)
            }
            "-type" => Test::Type(words.next()?.clone()),
            "-xtype" if peek(words) == Some("l") => words.next().map(|_| Test::BrokenLink)?,
            "-lname" | "-ilname" => words.next().map(|_| Test::All(vec![Test::Type("l".into()), Test::Maybe]))?,
            "-mtime" | "-mmin" => {
                Test::Age { unit: if word == "-mmin" { 60 } else { 86_400 }, wanted: words.next()?.clone() }
            }
            "-size" => Test::Size(words.next()?.clone()),
            "-empty" => Test::Empty,
            "-prune" => Test::Prune,
            "-false" => Test::Always(false),
            "-print" | "-print0" => self.act(Action::Print(if word == "-print" { '\n' } else { '\0' })),
            "-ls" => self.act(Action::Describe),
            "-printf" => words.next().map(|_| self.act(Action::Describe))?,
            "-delete" => self.act(Action::Delete),
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                let path = words.next()?.clone();
                words.take(usize::from(word == "-fprintf")).for_each(drop);
                self.act(Action::WriteTo(path))
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let mut command: Vec<String> = Vec::new();
                let at_once = loop {
                    match words.next().map(String::as_str) {
                        None | Some(";") => break false,
                        Some("+") if command.last().is_some_and(|last| last == "{}") => break true,
                        Some(next) => command.push(next.into()),
                    }
                };
                Test::All(vec![
                    self.act(Action::Run { command, at_once, in_directory: word.ends_with("dir") }),
                    Test::Maybe,
                ])
            }
            _ => self.setting(word, words)?,
        })
    }

    fn setting(&mut self, word: &str, words: &mut Iter<String>) -> Option<Test> {
        match word {
            "-maxdepth" => self.most_depth = words.next()?.parse().ok(),
            "-mindepth" => self.least_depth = words.next()?.parse().unwrap_or(0),
            "-regextype" => self.extended_regex = words.next()?.contains("e"),
            _ if listed(
                "-a -and -true -depth -xdev -mount -noleaf -daystart -follow -quit -ignore_readdir_race",
                word,
            ) => {}
            _ if listed(VALUED, word) || word.starts_with("-newer") || word == "-xtype" => {
                return words.next().map(|_| Test::Maybe);
            }
            _ => return word.starts_with('-').then_some(Test::Maybe),
        }
        Some(Test::Always(true))
    }
}
