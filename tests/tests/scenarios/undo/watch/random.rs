//! Whatever a script does to files at random, undo leaves the tree as it was.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

const PATHS: [&str; 11] = ["a", "b", "large", "d", "d/a", "d/e", "d/e/b", "link", "new", "new/a", "new/e"];
/// `p` and `q` are paths. Many of them fail, as they should.
const CALLS: [&str; 14] = [
    "os.remove(p)",
    "os.rmdir(p)",
    "shutil.rmtree(p)",
    "os.mkdir(p)",
    "os.rename(p, q)",
    "os.rename(p, q)",
    "open(p, 'w').write(q)",
    "open(p, 'a').write(q)",
    "open(p, 'r+').write(q)",
    "os.truncate(p, 1)",
    "os.symlink(q, p)",
    "shutil.copyfile(p, q)",
    "open('part', 'w').write(q); os.replace('part', p)",
    "shutil.move(p, os.path.expanduser('~/tmp/gone')); os.system('rm -rf ~/tmp/gone')",
];

/// Outside the project only the watch keeps anything. Inside it, that meets what was kept beforehand.
fn check_sequences(w: &World, cases: u32) {
    w.account_policy(WATCH);
    w.mkdir("~/tmp");
    w.repo(&["tree/d/a"]);
    let path = || prop::sample::select(&PATHS[..]);
    let steps = prop::collection::vec((prop::sample::select(&CALLS[..]), path(), path()), 1..40);
    let config = Config { cases, rng_seed: RngSeed::Fixed(18), failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    let result = TestRunner::new(config).run(&(prop::sample::select(&["tree", "~/tree"][..]), steps), |(tree, steps)| {
        w.sh(&format!("rm -rf {STORE} {tree}; mkdir -p {tree}/d/e; cd {tree}; echo sample > d/a; echo a > a; echo b > d/e/b"));
        w.sh(&format!("cd {tree}; truncate -s 1100K large; chmod 750 d/e a; ln -s a link"));
        let before = snapshot(w, tree);
        let code = String::from_iter(steps.iter().map(|(call, p, q)| format!("p, q = '{p}', '{q}'\ntry: {call}\nexcept OSError: pass\n")));
        w.run(["exec", &format!("cd {tree}; {}", python(w, &code))]).ok().never_says("refused");
        w.run(["undo", "--since", "1h"]).never_says(" alone: ");
        assert_as_before(w, tree, &before);
        Ok(())
    });
    result.unwrap();
}

both!(unprivileged random_calls_are_all_undone, |w| check_sequences(w, if w.is_remote() { 4 } else { 30 }));
