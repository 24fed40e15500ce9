//! What words turn into.

use super::{check, last_run};

/// The arguments that `words` give after `setup`.
#[track_caller]
fn expands(setup: &str, words: &str, expected: &[&str]) {
    let argv = last_run(&format!("{setup}\nsome-program {words}")).argv;
    assert_eq!(argv[1..].iter().map(|word| word.spelt_out()).collect::<Vec<_>>(), expected, "{words}");
}

#[test]
fn quotes_decide_what_is_split() {
    expands("s='a  b'; e=", r#"$s "$s" $e "$e" x$e"#, &["a", "b", "a  b", "", "x"]);
    expands("IFS=:; c=a::b", "$c", &["a", "", "b"]);
    expands("set -- 'a b' c", r#""$@" "$*" $#"#, &["a b", "c", "a b c", "2"]);
}

#[test]
fn braces_multiply_a_word() {
    expands("", "a{b,c{d,e}} {08..10} {c..a..2} {x}", &["ab", "acd", "ace", "08", "09", "10", "c", "a", "{x}"]);
    expands("", "{1..100000}", &["<number>"]);
}

#[test]
fn a_tilde_names_a_home() {
    expands(
        "",
        "~ ~www/a ~nobody '~' a~ x=~:~/b",
        &["/home/me", "/var/www/a", "/<unknown>", "~", "a~", "x=/home/me:/home/me/b"],
    );
}

#[test]
fn operators_work_on_known_values() {
    let setup = "p=dir/a.tar.gz; a=(x y z)";
    expands(
        setup,
        "${p##*/} ${p%.*} ${p//a/_} ${p:4:1} ${p^} ${#p}",
        &["a.tar.gz", "dir/a.tar", "dir/_.t_r.gz", "a", "Dir/a.tar.gz", "12"],
    );
    expands(setup, "${a[1]} ${a[@]:1} ${u:-d} ${p:+set} ${v:=w} $v", &["y", "y", "z", "d", "set", "w", "w"]);
}

#[test]
fn globs_match_the_hosts_files() {
    expands("", "*/*.md current/m* *.none '*'", &["docs/a b.md", "docs/guide.md", "current/main.py", "*.none", "*"]);
    expands("shopt -s dotglob nullglob globstar", "*env *.none **/*.js", &[".env", "build/app.js"]);
}

#[test]
fn substitutions_give_what_the_program_would_print() {
    expands(
        "",
        r#"$(echo a b) "$(basename $PWD)" `printf %s- 1 2` $(ls src | sed s/.py//)"#,
        &["a", "b", "app", "1-2-", "main", "util"],
    );
}

#[test]
fn an_unknown_part_leaves_the_rest_of_its_word_known() {
    expands(
        "x=$(other)",
        "a/$x/b log-$(date) $(hostname).txt ${x%y}",
        &["a/<unknown>/b", "log-<number>", "<name>.txt", "<unknown>"],
    );
}

#[test]
fn a_number_could_be_any_that_is_there() {
    check("rm logs/$(date +%Y).log", &["Remove logs/2026.log"]);
    check("rm logs/$(other).log", &["Doubt shell.unknown-operand"]);
}

#[test]
fn no_typed_character_passes_for_an_unknown_part() {
    check("sh <<E\nrm -r src # \u{fdd2}\nE", &["Remove src"]);
    assert!(last_run("some-program $'\\ufdd0' \u{fffd} \u{10ff80}").argv.iter().all(|word| word.is_exact()));
}
