use super::*;
use crate::word::Unknown;

/// The tree in a short form: `[a b]` is a simple command, and brackets show what holds what.
fn outline(script: &[List]) -> String {
    let pipeline = |pipeline: &Pipeline| {
        let joint = match pipeline.runs {
            Runs::Always => "",
            Runs::OnSuccess => " && ",
            Runs::OnFailure => " || ",
        };
        let steps: Vec<String> = pipeline.steps.iter().map(step).collect();
        format!("{joint}{}{}", if pipeline.negated { "!" } else { "" }, steps.join("|"))
    };
    let list = |list: &List| {
        list.pipelines.iter().map(pipeline).collect::<String>() + if list.in_background { "&" } else { "" }
    };
    script.iter().map(list).collect::<Vec<_>>().join("; ")
}

fn step(step: &Step) -> String {
    let branch = |branch: &Branch| format!("{} -> {}", outline(&branch.condition), outline(&branch.body));
    let command = match &step.command {
        Command::Simple(simple) => format!("[{}]", words(&simple.words)),
        Command::Test(test) => format!("test({})", words(test)),
        Command::Arithmetic(expression) => format!("math({})", word(expression)),
        Command::Group(script) => format!("group({})", outline(script)),
        Command::Subshell(script) => format!("subshell({})", outline(script)),
        Command::If { branches, otherwise } => {
            format!("if({}, {})", branches.iter().map(branch).collect::<Vec<_>>().join(", "), outline(otherwise))
        }
        Command::While { branch: only, .. } => format!("while({})", branch(only)),
        Command::For { body, .. } => format!("for({})", outline(body)),
        Command::Case { arms, .. } => {
            let arm = |arm: &Arm| format!("{} -> {}", words(&arm.patterns), outline(&arm.body));
            format!("case({})", arms.iter().map(arm).collect::<Vec<_>>().join(", "))
        }
        Command::Function { name, body } => format!("{}={}", name.shown(), outline(body)),
    };
    let redirect = |redirect: &Redirect| match &redirect.target {
        Target::Document(body) => format!("<<{}", word(body.get().unwrap())),
        Target::Read(path) | Target::Text(path) => format!("<{}", word(path)),
        Target::Write(path) | Target::Append(path) | Target::Duplicate(path) => format!(">{}", word(path)),
    };
    command + &step.redirects.iter().map(redirect).collect::<String>()
}

fn words(words: &[RawWord]) -> String {
    words.iter().map(|it| word(it)).collect::<Vec<_>>().join(" ")
}

fn word(word: &[Part]) -> String {
    let part = |part: &Part| match part {
        Part::Bare(text) => text.spelt_out().into_owned(),
        Part::Quoted(text) => format!("'{}'", text.spelt_out()),
        Part::Parameter { parameter, .. } => format!("${}", parameter.name),
        Part::Substitution { script, .. } | Part::Process(script) => format!("$({})", outline(script)),
        Part::Arithmetic(_) => "$math".into(),
    };
    word.iter().map(part).collect()
}

#[track_caller]
fn check(source: &str, expected: &str) {
    assert_eq!(outline(&parse(&source.into(), Dialect::Bash).unwrap()), expected);
}

#[test]
fn pipes_bind_tighter_than_lists() {
    check("a | b && ! c ||\n d & e; f # g", "[a]|[b] && ![c] || [d]&; [e]; [f]");
    check("time -p a |& time b &>c", "[a]|[time b]>c");
}

#[test]
fn keywords_pair_up() {
    check("if a; then b; elif c\nthen d; else e; fi >f", "if([a] -> [b], [c] -> [d], [e])>f");
    check("until a; do for x in y; do b; done done | c", "while([a] -> for([b]))|[c]");
    check("case x in (a|b) c;& *) ;; d) e\nesac", "case(a b -> [c], * -> , d -> [e])");
    check("f() { a; }; function g\n( b ) >c", "f=group([a]); g=subshell([b])>c");
    check("[[ a < b && c =~ ^(d|e) ]] && (( f ))", "test(a < b && c =~ ^(d|e)) && math(' f ')");
}

#[test]
fn a_keyword_is_one_only_where_a_command_starts() {
    check("echo if } done; 'fi'; fix", "[echo if } done]; ['fi']; [fix]");
}

#[test]
fn two_brackets_may_be_two_subshells() {
    check("((a) | b)", "subshell(subshell([a])|[b])");
    check("x $((1)) $((a) )", "[x $math $(subshell([a]))]");
}

#[test]
fn substitutions_are_found_wherever_bash_runs_them() {
    check(r#"a "x$(b)`c`" '$(d)' \$e <(f)"#, "[a 'x'$([b])$([c]) '$(d)' '$'e $([f])]");
    check("a $(case x in y) b;; esac)", "[a $(case(y -> [b]))]");
}

#[test]
fn here_documents_start_on_the_next_line() {
    check("a <<A <<-'B' | b\n$(c)\nA\n\t$(d)\n\tB\ne", "[a]<<$([c])'\n'<<'$(d)\n'|[b]; [e]");
    check("a $(b <<A\nc\nA)", "[a $([b]<<'c\n')]");
}

#[test]
fn an_unknown_part_is_plain_text_wherever_it_stands() {
    let source = Word::from("if") + Unknown::Any + " '" + Unknown::Number + "' \\" + Unknown::Name + "; b";
    assert_eq!(outline(&parse(&source, Dialect::Bash).unwrap()), "[if<unknown> '<number>' '<name>']; [b]");
}

#[test]
fn broken_commands_are_refused_with_their_cause() {
    for (source, error) in [
        ("a 'b", SyntaxError::Unclosed("a single quote")),
        ("a $(b", SyntaxError::Unclosed("a `(`")),
        ("a | | b", SyntaxError::Unexpected("|".into())),
        ("(a) b", SyntaxError::Unexpected("b".into())),
        ("a; done", SyntaxError::Unexpected("done".into())),
        ("a >", SyntaxError::Unexpected(">".into())),
        ("a &&", SyntaxError::Unfinished),
        ("if a; then b; done", SyntaxError::Unexpected("done".into())),
        ("f() a", SyntaxError::Unexpected("a".into())),
    ] {
        assert_eq!(parse(&source.into(), Dialect::Bash).unwrap_err(), error, "{source}");
    }
}

#[test]
fn every_kind_of_nesting_has_the_same_limit() {
    for (open, close) in [("( ", " )"), ("{ ", "; }"), ("a $(", ")"), ("if a; then ", "; fi"), ("f() { ", "; }")] {
        let nested =
            |depth| parse(&format!("{}a{}", open.repeat(depth), close.repeat(depth)).into(), Dialect::Bash).err();
        assert_eq!((nested(MOST_NESTING), nested(MOST_NESTING + 1)), (None, Some(SyntaxError::TooDeep)), "{open}");
    }
}
