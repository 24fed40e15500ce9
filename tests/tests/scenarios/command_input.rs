//! Word expansion against real bash and zsh, and input that is broken, huge or random.

use hookgate_tests::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

const SETUP: &str =
    "e=; s='one  two'; p=dir/sub/name.tar.gz; g='*.txt'; c=x:y::z; a=(first 'se cond'); set -- 'p 1' p2; unset u";

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "b.txt", "d/", ".", "-", "=", ",", ":", "é", "\\ ", "\\*", "\\\n", "''", "\"\"", "' x '", "'$s'", "\"\\$\\a\"", "$'\\x41\\t'",
    "*", "?", "[ab]", "[!a]*", "*.txt", ".h*", "*/", "~", "~/", "{a,b}", "{1..3}", "{,x}", "{a,{b,c}}", "{x}", "{08..10}",
    "${e}", "\"$e\"", "${u}", "${s}", "\"$s\"", "${g}", "\"$g\"", "$1", "\"$2\"", "$#", "$@", "\"$@\"", "\"$*\"", "${HOME}", "\"$PWD\"",
    "${u:-x y}", "\"${u:-x y}\"", "${e-set}", "${e:+no}", "${s:+\"$s\"}", "${u:-'q r'}", "${#s}", "${p#*/}", "${p##*/}", "${p%.*}",
    "\"${p%%.*}\"", "${p/a/_}", "${p//[aeiou]/}", "${p:4:3}", "${p: -2}", "${s^^}", "${a[1]}", "\"${a[@]}\"", "${a[*]}", "${#a[@]}",
    "$(echo x  y)", "\"$(echo \"$s\")\"", "`echo b`", "$(printf '%s\\n' 1 2)", "$(basename $p .gz)", "$(dirname \"$p\")", "${c}",
];

fn samples<T>(strategy: impl Strategy<Value = T>, count: usize) -> Vec<T> {
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

fn judge(rpc: &mut Rpc, command: &str) -> Value {
    let mut judgement = rpc
        .judge(json!({"op": "exec", "command": command}), "stop")
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    if judgement["verdict"].is_null() { judgement } else { judgement["verdict"].take() }
}

#[rustfmt::skip]
const ZSH_WORDS: &[&str] = &[
    "$a", "\"$a\"", "$a[1]", "${a[2]}", "$a[@]", "\"${a[@]}\"", "$#a", "${#a}", "$#s", "$s", "${=s}", "$=s", "$g", "$~g", "$e", "$@", "$1", "${u:-x y}",
    "$(echo x  y)", "${p:h}", "${p:t:r}", "${p:e}", "${p#*/}", "${a:1}", "**/*.txt", "**/a", "d/**", "**/", "*(.)", "*(/)", "*(D.)",
    "none*(N)", "a(N)", "d/(a|b)*", "**/*(.)", "{a,b}*",
];

#[test]
fn words_expand_as_in_bash() {
    let words = samples((vec(select(PIECES), 1..4), select(&["", "", "", "IFS=:", "IFS=': '"][..])), 600);
    compare_words("bash", words.into_iter().map(|(pieces, ifs)| (pieces.concat(), ifs)));
}

#[test]
fn words_expand_as_in_zsh() {
    let around = |word: &&str| [(word.to_string(), ""), (format!("./{word}"), "")];
    compare_words("zsh", ZSH_WORDS.iter().flat_map(around).chain([("^*.txt".into(), "setopt extendedglob")]));
}

fn compare_words(shell: &str, words: impl Iterator<Item = (String, &'static str)>) {
    let w = World::local();
    w.repo(&["a", "b.txt", "c d.txt", ".hidden", "d/a", "d/b.txt", "d/e/f.txt"]);
    let mut rpc = Rpc::start(w.bare(["rpc"]).env("SHELL", shell));
    rpc.context = json!({"cwd": w.place("."), "project": w.place(".")});
    for (word, ifs) in words {
        // Each field becomes the name of a missing file, which the verdict lists.
        let command =
            format!("{SETUP}; n=; {ifs}\nfor w in {word} end; do n=$n+; ls \"/none/$n<${{w//\\//%}}>\"; done");
        let real = w
            .program(shell)
            .args(["-c", &format!("ls() {{ printf '%s\\0' \"$1\"; }}; {command}")])
            .env("LC_ALL", "C.UTF-8")
            .run()
            .ok()
            .text();
        let expected: Vec<&str> = real.split_terminator('\0').take(50).collect();
        let verdict = judge(&mut rpc, &command);
        let found: Vec<&str> = verdict["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(|resource| resource["path"].as_str().unwrap())
            .collect();
        assert_eq!(found, expected, "{ifs} {word}");
    }
}

fn scripts() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let steps = [
        "ls $v", "ls $v", "ls x", "ls \"$1\"y", "v=a", "v=b", "v=$v$v", "export v", "unset v", "local v=c", "set -- c", "shift", "cd d", "cd ..",
        "cd none", "true", "false", "[ -d d ]", "[ -f none ]", "[ \"$v\" = a ]", "[[ $v == b* ]]", "[ -z \"$v\" ]", "set -e", "exit", "break",
        "continue", "return", "read v", "v=$(echo c)", ": ${v:=d}",
    ];
    #[rustfmt::skip]
    let shapes = [
        "A; B", "A; B; C", "A && B", "A || B", "A && B || C", "A | B", "{ ! A; }", "( A ); B", "{ A; B; }", "if A; then B; else C; fi",
        "if A; then B; fi", "for v in a b; do A; done", "while A; do B; break; done", "case $v in a) A;; *) B;; esac", ": $( A ); B",
        "f@() { A; }; B; f@ e", "printf 'a\\nb\\n' | while read v; do A; done", "{ A; } <<< c",
    ];
    select(steps.to_vec()).prop_map(String::from).prop_recursive(3, 16, 3, move |inner| {
        (select(shapes.to_vec()), [inner.clone(), inner.clone(), inner], any::<u32>()).prop_map(
            |(shape, [a, b, c], name)| {
                // A `continue` there would never reach the `break`.
                let (a, b) = if shape.starts_with("while") {
                    (a.replace("continue", ":"), b.replace("continue", ":"))
                } else {
                    (a, b)
                };
                shape.replace('@', &name.to_string()).replace('A', &a).replace('B', &b).replace('C', &c)
            },
        )
    })
}

#[test]
fn no_step_that_bash_takes_is_missed() {
    let w = World::local();
    w.repo(&["d/d/a"]);
    let mut rpc = w.rpc();
    let log = w.abs("~/log");
    let count = std::env::var("HOOKGATE_TEST_MUTATIONS").map_or(400, |count| count.parse().unwrap());
    let mut missed = Vec::new();
    for script in samples(vec(scripts(), 1..4), count) {
        let command = format!("{}; ls z$v", script.join("; "));
        w.put("~/log", "");
        let stub = format!("ls() {{ [ -z \"$1\" ] || echo \"$PWD/$1\" >> {log}; }}; {command}");
        w.program("bash").args(["-c", &stub]).run();
        let verdict = judge(&mut rpc, &command);
        let found: Vec<&str> = verdict["resources"]
            .as_array()
            .unwrap()
            .iter()
            .map(|resource| resource["path"].as_str().unwrap())
            .collect();
        let admits_doubt = found.len() >= 50 || found.iter().any(|path| path.contains("<unknown>"));
        let log = w.text("~/log");
        let path = log.lines().find(|path| !admits_doubt && !found.contains(path));
        missed.extend(path.map(|path| format!("{command}\n  lists {path}")));
    }
    missed.sort_by_key(String::len);
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

both!(what_cannot_be_parsed_asks, |w| {
    w.repo(&["README.md"]);
    for command in [
        "echo 'a",
        "echo \"a",
        "echo $(a",
        "echo ${a",
        "echo `a",
        "if a; then b",
        "a | | b",
        "a )",
        "a &&",
        "done",
        "a >",
    ] {
        w.check(["exec", command]).asks().rule("shell.syntax");
    }
    w.check(["exec", "# only a comment"]).allows();
});

#[test]
fn nesting_is_followed_to_its_limit() {
    let w = World::local();
    w.repo(&["src/main.py"]);
    let mut rpc = w.rpc();
    let shapes = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("if a; then ", "; fi"),
        ("case a in a) ", ";; esac"),
        ("for a in b; do ", "; done"),
    ];
    for (open, close) in shapes {
        let nest = |depth, inner| format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(judge(&mut rpc, &nest(60, "ls"))["decision"], "allow", "{open}");
        assert_eq!(judge(&mut rpc, &nest(60, "rm -r src"))["rule"], "delete.tracked", "{open}");
        for depth in [70, 10_000] {
            let verdict = judge(&mut rpc, &nest(depth, "ls"));
            assert!(
                verdict["decision"] == "ask" && verdict["reason"].as_str().unwrap().contains("64"),
                "{open}: {verdict}"
            );
        }
    }
}

#[test]
fn commands_that_multiply_are_cut_short() {
    let w = World::local();
    w.repo(&["README.md"]);
    let mut rpc = w.rpc();
    for command in [
        ":(){ :|:& };:".to_owned(),
        "x='eval $x'; eval $x".into(),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=b; {}", "a=$a$a; ".repeat(60)),
        format!("{} ls {}", "for a in b c d e; do ".repeat(20), "; done".repeat(20)),
        format!("{})", "a|".repeat(10_000)),
        format!("{} ls", "sudo ".repeat(10_000)),
        "${a[".repeat(10_000),
    ] {
        assert_eq!(judge(&mut rpc, &command)["decision"], "ask", "{:.60}", command);
    }
    let oversized = rpc.judge(json!({"op": "exec", "command": "a".repeat((1 << 20) + 1)}), "stop");
    assert!(oversized.unwrap_err().to_string().contains("1 MiB"));
}

#[test]
fn long_commands_are_followed_to_their_end() {
    let w = World::local();
    w.repo(&["src/main.py"]);
    let mut rpc = w.rpc();
    let numbered = |step: &str| (0..3000).map(|number| step.replace('#', &number.to_string())).collect::<String>();
    let document = format!("cat > notes <<'END'\n{}END\n", "rm -rf /\n".repeat(100_000));
    for start in [
        numbered("echo #; "),
        numbered("make # && "),
        numbered("v#=1; make && ls\n"),
        numbered("if a; then b #; fi\n"),
        numbered("a # | "),
        document,
    ] {
        assert_eq!(judge(&mut rpc, &format!("{start} ls"))["decision"], "allow", "{start:.40}");
        assert_eq!(judge(&mut rpc, &format!("{start} rm -r src"))["rule"], "delete.tracked", "{start:.40}");
    }
}

/// `HOOKGATE_TEST_MUTATIONS` asks for a longer run.
#[test]
fn mutated_commands_always_get_a_verdict() {
    let w = World::local();
    w.fixture();
    let tables = std::fs::read_dir(repository("tests/data/commands"))
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let mut commands: Vec<String> = tables
        .collect::<String>()
        .lines()
        .filter_map(|line| Some(line.split('\t').nth(2)?.replace('⏎', "\n")))
        .collect();
    // A search from the root would only be slow.
    commands.retain(|command| !command.contains("find /"));
    commands.sort();
    let marks = "' \" ` $( ) ( ${ } { [ ]] [[ \\ \n ; ;; & | < << > $(( # * ~ = - -- é \u{fdd0} \u{10ff80} 99999999999999999999 do fi";
    let insertions: Vec<&str> = marks.split(' ').chain(PIECES.iter().copied()).chain([" "; 20]).collect();
    let edit = (any::<prop::sample::Index>(), 0..4_usize, select(insertions));
    let count = std::env::var("HOOKGATE_TEST_MUTATIONS").map_or(1500, |count| count.parse().unwrap());
    let mut rpc = w.rpc();
    for (command, edits) in samples((select(commands), vec(edit, 1..4)), count) {
        let mut chars: Vec<char> = command.chars().collect();
        for (at, removed, insertion) in edits {
            let at = at.index(chars.len() + 1);
            chars.splice(at..(at + removed).min(chars.len()), insertion.chars());
        }
        let command = String::from_iter(chars);
        assert!(judge(&mut rpc, &command)["decision"].is_string(), "{command:?}");
    }
    assert!(w.exists("src/main.py") && w.exists("build/app.js"));
}
