//! Parses the expression of `find`.

use std::slice::Iter;

use regex_lite::{Regex, RegexBuilder};

use crate::pattern::Pattern;
use crate::syntax::MOST_NESTING;
use crate::word::{Word, listed};

/// Tests that take a value and are not worked out.
const VALUED: &str = "-amin -anewer -atime -cmin -cnewer -ctime -fstype -gid -group -inum -links -perm -samefile \
    -uid -used -user -context -xtype";
/// These change nothing about which files match.
const NEUTRAL: &str = "-a -and -true -depth -xdev -mount -noleaf -daystart -follow -quit -ignore_readdir_race";
const LONGEST_PATTERN: usize = 256;

/// What `find` works out for each file.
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
    Type(Word),
    /// `-xtype l`
    BrokenLink,
    Empty,
    /// The file's age, in units of `seconds`, against a number such as `+7`.
    Age {
        seconds: u64,
        wanted: Word,
    },
    Size(Word),
    Prune,
    /// An index into [`Expression::actions`].
    Act(usize),
    Always(bool),
    /// A test that is not worked out, and so may hold for any file.
    Maybe,
}

/// What `find` does with a file.
pub(super) enum Action {
    /// Prints its name, then this.
    Print(&'static str),
    /// Prints something other than the bare name.
    Describe,
    Delete,
    Run {
        command: Vec<Word>,
        at_once: bool,
        in_directory: bool,
    },
    WriteTo(Word),
}

/// All that an expression says besides its test.
#[derive(Default)]
pub(super) struct Expression {
    pub(super) actions: Vec<Action>,
    pub(super) least_depth: usize,
    pub(super) most_depth: Option<usize>,
    /// It picks files by name, rather than taking a whole tree.
    pub(super) names_files: bool,
    /// The patterns of `-name`, as written.
    pub(super) names: Vec<Word>,
    extended_regex: bool,
    negations: usize,
}

fn is_next(words: &Iter<Word>, list: &str) -> bool {
    words.as_slice().first().is_some_and(|word| word.is_one_of(list))
}

impl Expression {
    /// `None` if it is not understood.
    pub(super) fn parse(words: &[Word]) -> Option<(Self, Test)> {
        let (mut expression, mut words) = (Self::default(), words.iter());
        let mut test = expression.any(&mut words, 0).filter(|_| words.len() == 0)?;
        if expression.actions.is_empty() {
            test = Test::All(vec![test, expression.act(Action::Print("\n"))]);
        }
        Some((expression, test))
    }

    fn act(&mut self, action: Action) -> Test {
        self.actions.push(action);
        Test::Act(self.actions.len() - 1)
    }

    fn any(&mut self, words: &mut Iter<Word>, depth: usize) -> Option<Test> {
        let mut choices = Vec::new();
        loop {
            let mut all = Vec::new();
            while words.len() > 0 && !is_next(words, "-o -or )") {
                all.push(self.single(words, depth)?);
            }
            choices.push(Test::All(all));
            if !is_next(words, "-o -or") {
                return Some(Test::Any(choices));
            }
            words.next();
        }
    }

    fn single(&mut self, words: &mut Iter<Word>, depth: usize) -> Option<Test> {
        let word = words.next().filter(|word| depth < MOST_NESTING && word.is_exact() && *word != ",")?.lossy();
        Some(match &*word {
            "(" => self.any(words, depth + 1).filter(|_| words.next().is_some())?,
            "!" | "-not" => {
                self.negations += 1;
                let test = self.single(words, depth + 1)?;
                self.negations -= 1;
                Test::Not(Box::new(test))
            }
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" | "-iwholename" => self.name(&word, words)?,
            "-regex" | "-iregex" => self.regex(words.next()?, word == "-iregex"),
            "-type" => Test::Type(words.next()?.clone()),
            "-xtype" if is_next(words, "l") => words.next().map(|_| Test::BrokenLink)?,
            "-lname" | "-ilname" => words.next().map(|_| Test::All(vec![Test::Type("l".into()), Test::Maybe]))?,
            "-mtime" => Test::Age { seconds: 86_400, wanted: words.next()?.clone() },
            "-mmin" => Test::Age { seconds: 60, wanted: words.next()?.clone() },
            "-size" => Test::Size(words.next()?.clone()),
            "-empty" => Test::Empty,
            "-prune" => Test::Prune,
            "-false" => Test::Always(false),
            "-print" => self.act(Action::Print("\n")),
            "-print0" => self.act(Action::Print("\0")),
            "-ls" => self.act(Action::Describe),
            "-printf" => words.next().map(|_| self.act(Action::Describe))?,
            "-delete" => self.act(Action::Delete),
            "-fprint" | "-fprint0" | "-fls" | "-fprintf" => {
                let path = words.next()?.clone();
                if word == "-fprintf" {
                    words.next();
                }
                self.act(Action::WriteTo(path))
            }
            "-exec" | "-ok" => self.command(words, false),
            "-execdir" | "-okdir" => self.command(words, true),
            _ => self.setting(&word, words)?,
        })
    }

    fn name(&mut self, option: &str, words: &mut Iter<Word>) -> Option<Test> {
        let (text, folds_case) = (words.next()?, option.starts_with("-i"));
        if self.negations == 0 {
            let is_pruned = words.as_slice().iter().take(2).any(|next| next == "-prune");
            self.names_files |= !is_pruned;
            self.names.extend(option.ends_with("name").then(|| text.clone()));
        }
        if !text.is_exact() || text.len() >= LONGEST_PATTERN {
            return Some(Test::Maybe);
        }
        let text = if folds_case { &text.map_known(str::to_lowercase) } else { text };
        // `find` knows no groups such as `@(a|b)`.
        let pattern = Pattern::new(&text.replace('(', &"\\(".into()));
        Some(Test::Name { pattern, whole_path: !matches!(option, "-name" | "-iname"), folds_case })
    }

    fn regex(&mut self, text: &Word, folds_case: bool) -> Test {
        self.names_files = true;
        let Some(text) = text.known() else { return Test::Maybe };
        let source = match self.extended_regex {
            true => text.into(),
            false => text.replace("\\(", "(").replace("\\)", ")").replace("\\|", "|"),
        };
        let regex =
            RegexBuilder::new(&format!("^(?:{source})$")).size_limit(1 << 16).case_insensitive(folds_case).build();
        regex.map_or(Test::Maybe, Test::Regex)
    }

    /// Reads up to `;` or `{} +`. Whether the command succeeds is not known.
    fn command(&mut self, words: &mut Iter<Word>, in_directory: bool) -> Test {
        let (mut command, mut at_once) = (Vec::<Word>::new(), false);
        for word in words {
            at_once = word == "+" && command.last().is_some_and(|last| last == "{}");
            if at_once || word == ";" {
                break;
            }
            command.push(word.clone());
        }
        Test::All(vec![self.act(Action::Run { command, at_once, in_directory }), Test::Maybe])
    }

    fn setting(&mut self, word: &str, words: &mut Iter<Word>) -> Option<Test> {
        match word {
            "-maxdepth" => self.most_depth = words.next()?.parse(),
            "-mindepth" => self.least_depth = words.next()?.parse().unwrap_or(0),
            "-regextype" => self.extended_regex = words.next()?.contains('e'),
            _ if listed(NEUTRAL, word) => {}
            _ if listed(VALUED, word) || word.starts_with("-newer") => return words.next().map(|_| Test::Maybe),
            _ => return word.starts_with('-').then_some(Test::Maybe),
        }
        Some(Test::Always(true))
    }
}
