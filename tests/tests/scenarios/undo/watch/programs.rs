//! A program under `hookgate watch` behaves as it does without.

use rustix::process::Signal;

use super::*;

fn watched(w: &World, script: &str) -> Call {
    w.bare(["watch", "--", "bash", "-c", script])
}

/// The code must succeed, and all that it does to `~/data` must be undone.
fn is_undone(code: &str) {
    let code = code.to_owned();
    unprivileged(move || {
        let w = &World::local();
        w.sh("mkdir -p ~/data/d ~/data/e ~/view; cd ~/data; for n in $(seq 200); do echo $n > $n; done; echo x > d/x; echo y > e/y; ln -s $PWD/d link");
        let before = snapshot(w, "~/data");
        watched(w, &format!("cd ~/data; {}", python(w, &code))).run().ok();
        assert_ne!(snapshot(w, "~/data"), before);
        w.run(["undo"]).ok();
        assert_as_before(w, "~/data", &before);
    });
}

#[test]
fn threads_are_served_together() {
    is_undone("from concurrent.futures import ThreadPoolExecutor\nlist(ThreadPoolExecutor(16).map(os.remove, map(str, range(1, 201))))");
}

#[test]
fn a_call_that_signals_interrupt_is_carried_out_once() {
    is_undone(
        "import signal\nsignal.signal(signal.SIGALRM, lambda *_: None); signal.siginterrupt(signal.SIGALRM, False)\n\
         signal.setitimer(signal.ITIMER_REAL, 0.0001, 0.0001)\nfor n in range(1, 201): os.rename(str(n), f'n{n}'); os.mkdir(str(n))\n\
         signal.setitimer(signal.ITIMER_REAL, 0)",
    );
}

#[test]
fn paths_lead_where_they_do_for_the_program() {
    is_undone(
        "import ctypes\nd = os.open('d', os.O_RDONLY); os.remove('../1', dir_fd=d); os.rename('2', 'two', dst_dir_fd=d)\n\
         open('link/x', 'w'); os.remove('link/../3'); os.remove(f'/proc/self/fd/{d}/../4'); os.remove('/proc/self/cwd/5')\n\
         open(f\"/dev/fd/{os.open('6', os.O_RDONLY)}\", 'w'); open(b'caf\\xe9', 'w'); os.link('7', 'seven'); os.remove('7')\n\
         open('seven', 'a').write('more'); held = open('8', 'a'); os.remove('8'); held.write('late'); held.close()\n\
         assert ctypes.CDLL(None).renameat2(-100, b'd', -100, b'e', 2) == 0",
    );
}

#[test]
fn a_file_that_is_open_across_a_move_is_still_kept() {
    is_undone("f = open('1', 'r+'); open('d/x', 'w'); os.rename('d', 'moved'); os.remove('moved/x'); f.write('spoilt'); f.close()");
}

#[test]
fn threads_that_move_directories_do_not_lose_each_others_calls() {
    is_undone(
        "from concurrent.futures import ThreadPoolExecutor\ndef work(n): os.mkdir(f'm{n}'); os.rename(n, f'{n}2'); open(f'{n}2/new', 'w'); os.rename(f'{n}2', f'm{n}/in')\n\
         list(ThreadPoolExecutor(2).map(work, 'de'))",
    );
}

#[test]
fn what_is_moved_out_of_sight_or_changed_unseen_comes_back() {
    is_undone(
        "os.mkdir('../.cache'); os.rename('d', '../.cache/d'); shutil.rmtree('../.cache/d'); os.mkfifo('pipe'); os.rename('pipe', '1'); os.remove('1')\n\
         os.rename('e', 'f'); os.chmod('f', 0o700); os.chmod('f', 0o755)\nos.chmod('f', 0o555)\ntry: os.rename('f/y', '2')\nexcept OSError: shutil.copyfile('f/y', '2')\nos.chmod('f', 0o755)",
    );
}

#[test]
fn gits_everyday_work_raises_no_alarm_and_a_nested_repository_is_kept() {
    unprivileged(|| {
        let w = &World::local();
        w.repo(&["a", ".env"]);
        w.script("~/editor", "mv $1 $1~; echo Second > $1; rm $1~");
        let work = "git clone -q . t; rm -rf t; git clone -q . ../copy; GIT_EDITOR=~/editor git commit -q --allow-empty; git config -f more a.b c";
        assert_eq!(watched(w, work).run().ok().stderr, "");
        assert!(changes(w).is_empty() && w.exists("~/copy/.env"));
        w.sh("git clone -q . nested; rm more; echo build/ > .git/ignored; git config core.excludesFile .git/ignored; mkdir ~/d; echo x > ~/d/x");
        watched(w, "mkdir .git/hooks; echo x > .git/hooks/pre-commit; git clean -qffd; mv ~/d build; rm -r build").run().ok();
        w.run(["undo"]).ok();
        assert!(w.sh("git -C nested fsck; git -C nested status -s; cat ~/d/x").text() == "x\n");
    });
}

#[test]
fn a_sandboxs_own_mounts_are_seen_through() {
    if Call::new("unshare").args(["-Urm", "true"]).run().status == 0 {
        is_undone("assert os.system('unshare -Urm sh -ec \"mount --bind . ../view; mount -t tmpfs none d; touch d/x; rm d/x ../view/1\"') == 0");
    }
}

#[test]
fn a_call_that_fails_has_its_own_error_and_leaves_no_link() {
    unprivileged(|| {
        let w = &World::local();
        w.sh("mkdir closed; echo mine > closed/a; chmod 555 closed");
        watched(w, "rm -f closed/a; rmdir ../proj closed; rm missing").run().exits(1).says("Permission denied").says("not empty").never_says("watch");
        assert!(w.path("closed/a").metadata().unwrap().nlink() == 1 && changes(w).is_empty());
    });
}

#[test]
fn status_streams_and_signals_are_the_programs_own() {
    let w = &World::local();
    watched(w, "cat; echo error >&2; exit 7").stdin("input").run().exits(7).prints("input").says("error");
    w.bare(["watch", "no-such-program"]).run().exits(127).says("cannot run no-such-program");
    w.bare(["-C", "ssh://box/x", "watch", "true"]).run().exits(2).says("on this machine");
    let hookgate = binary("hookgate").display().to_string();
    let in_shell = |script: &str| w.on_controller("bash").args(["-c", &script.replace("WATCH", &format!("{hookgate} watch --"))]);
    in_shell("WATCH sh -c 'echo third >&3' 3>&1; WATCH sh -c 'kill $$'; echo $?").run().prints("third\n143\n").says("Terminated");
    in_shell("WATCH WATCH echo nested").run().ok().prints("nested\n").says("watched already");

    let mut running = watched(w, "trap 'echo caught; exit 5' TERM; echo ready; while :; do sleep 0.02; done").spawn();
    running.line();
    running.signal(Signal::TERM);
    running.wait().exits(5).prints("caught\n");
    watched(w, "(sleep 0.2; kill -CONT $$) & kill -STOP $$; echo went on").run().ok().prints("went on\n");
    let mut running = watched(w, "echo $$; exec sleep 900").spawn();
    let program = running.line().parse().unwrap();
    running.signal(Signal::KILL);
    eventually("the program has gone with it", || !is_running(program));
}

#[test]
fn the_terminal_suspends_resumes_and_interrupts_it() {
    let w = &World::local();
    w.script("ask", "trap 'echo interrupted; exit 9' INT; echo waiting; read line; echo \"got $line\" | tee answer; read line");
    // Tests that were started in the background have SIGINT ignored.
    let mut shell = w.on_controller("bash").args(["-c", "exec env --default-signal bash --norc -i </dev/tty >/dev/tty 2>&1"]).terminal();
    shell.type_keys(&format!("{} watch ./ask\n", binary("hookgate").display()));
    for (screen, keys) in [("waiting", "\x1a"), ("Stopped", "fg; echo status $?\nyes\n"), ("got yes", "\x03"), ("status 9", "exit\n")] {
        shell.await_screen(screen);
        shell.type_keys(keys);
    }
    assert_eq!(w.text("answer"), "got yes\n");
}
