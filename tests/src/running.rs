//! A live process, with its pipes and perhaps a terminal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use rustix::pty::{self, OpenptFlags};

use crate::{Call, Output, PATIENCE};

/// Gathers what a stream yields, so that the process never blocks on it.
struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    thread: JoinHandle<()>,
}

impl Collector {
    fn of(stream: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = bytes.clone();
        let thread = std::thread::spawn(move || {
            let (Some(mut stream), mut buffer) = (stream, vec![0; 64 << 10]) else { return };
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                shared.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, thread }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into()
    }

    fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.bytes.lock().unwrap())
    }
}

/// The process is killed when this is dropped.
pub struct Running {
    child: Child,
    label: String,
    stdin: Option<ChildStdin>,
    stdout: Collector,
    stderr: Collector,
    screen: Collector,
    keyboard: Option<File>,
    /// Held open so that the screen lasts while the program has no descriptor of its own on the terminal.
    terminal: Option<File>,
    screen_seen: usize,
}

/// The master side, the other side, and the latter's name.
fn open_terminal() -> (File, File, std::ffi::CString) {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap();
    let size = rustix::termios::Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
    rustix::termios::tcsetwinsize(&master, size).unwrap();
    let terminal = rustix::fs::open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    (master.into(), terminal.into(), name)
}

impl Running {
    pub(crate) fn start(call: Call, on_terminal: bool) -> Self {
        let label = format!("{:?} {:?}", call.program, call.args);
        let opened = on_terminal.then(open_terminal);
        let mut command = match &opened {
            // A session leader takes the first terminal that it opens as its controlling one.
            Some((_, _, name)) => {
                let [setsid, sh, dash_c, script] = ["setsid", "sh", "-c", r#": <>"$0"; exec "$@""#].map(OsStr::new);
                call.command_under(&[setsid, sh, dash_c, script, OsStr::from_bytes(name.as_bytes())])
            }
            None => call.command_under(&["setsid".as_ref()]),
        };
        let (keyboard, terminal) = opened.map(|(master, terminal, _)| (master, terminal)).unzip();
        let stream =
            |wanted| terminal.as_ref().filter(|_| wanted).map_or_else(Stdio::piped, |t| t.try_clone().unwrap().into());
        command.stdin(stream(call.stdin.is_none())).stdout(Stdio::piped()).stderr(stream(call.stderr_on_terminal));
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {label}: {error}"));
        let mut stdin = child.stdin.take();
        if let Some(bytes) = call.stdin {
            let mut pipe = stdin.take().unwrap();
            std::thread::spawn(move || pipe.write_all(&bytes));
        }
        Self {
            stdout: Collector::of(child.stdout.take()),
            stderr: Collector::of(child.stderr.take()),
            screen: Collector::of(keyboard.as_ref().map(|master| master.try_clone().unwrap())),
            screen_seen: 0,
            child,
            label,
            stdin,
            keyboard,
            terminal,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Writes to stdin.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.stdin.as_mut().expect("stdin is an open pipe").write_all(bytes.as_ref()).unwrap();
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    pub fn type_keys(&mut self, keys: &str) {
        self.keyboard.as_mut().expect("a terminal").write_all(keys.as_bytes()).unwrap();
    }

    /// Polls, failing early if the process has ended and its last words cannot help.
    #[track_caller]
    fn until<T>(&mut self, what: &str, mut attempt: impl FnMut(&mut Self) -> Option<T>) -> T {
        let (began, mut ended) = (Instant::now(), None);
        loop {
            if let Some(found) = attempt(self) {
                return found;
            }
            if ended.is_none() && self.child.try_wait().unwrap().is_some() {
                ended = Some(Instant::now());
            }
            assert!(
                began.elapsed() < PATIENCE && ended.is_none_or(|ended| ended.elapsed() < Duration::from_secs(5)),
                "no {what} from {} ({:?})\nstdout: {}\nstderr: {}\nscreen: {}",
                self.label,
                self.child.try_wait(),
                self.stdout.text(),
                self.stderr.text(),
                self.screen.text()
            );
            std::thread::sleep((began.elapsed() / 20).clamp(Duration::from_micros(200), Duration::from_millis(10)));
        }
    }

    /// Waits for `text` on the screen, and returns all that has appeared since the last wait.
    #[track_caller]
    pub fn await_screen(&mut self, text: &str) -> String {
        self.until(&format!("{text:?} on the screen"), |this| {
            let screen = this.screen.text();
            let fresh = screen.get(this.screen_seen..)?;
            let end = fresh.find(text)? + text.len();
            this.screen_seen += end;
            Some(fresh[..end].to_owned())
        })
    }

    /// Waits for the next dialog and returns its text.
    #[track_caller]
    pub fn await_dialog(&mut self) -> String {
        self.await_screen("[y/N] ")
    }

    /// Waits for the next dialog, answers it, and returns its text.
    #[track_caller]
    pub fn answer(&mut self, answer: &str) -> String {
        let dialog = self.await_dialog();
        self.type_keys(&format!("{answer}\n"));
        dialog
    }

    /// Takes the next line out of stdout, without its newline.
    #[track_caller]
    pub fn line(&mut self) -> String {
        let mut searched = 0;
        self.until("line on stdout", |this| {
            let mut bytes = this.stdout.bytes.lock().unwrap();
            let from = std::mem::replace(&mut searched, bytes.len());
            let end = from + bytes[from..].iter().position(|&byte| byte == b'\n')?;
            let line: Vec<u8> = bytes.drain(..=end).collect();
            Some(String::from_utf8_lossy(&line[..end]).into())
        })
    }

    /// Takes the next `count` bytes out of stdout.
    #[track_caller]
    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        self.until("bytes on stdout", |this| {
            let mut bytes = this.stdout.bytes.lock().unwrap();
            (bytes.len() >= count).then(|| bytes.drain(..count).collect())
        })
    }

    /// Closes stdin and waits for the process and for the end of its streams. A signal gives 128 plus its number.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        self.close_stdin();
        let status = self.until("exit", |this| this.child.try_wait().unwrap());
        self.terminal = None;
        self.until("end of output (a child holds its streams)", |this| {
            [&this.stdout, &this.stderr, &this.screen].iter().all(|stream| stream.thread.is_finished()).then_some(())
        });
        Output {
            label: self.label.clone(),
            status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: self.stdout.take(),
            stderr: self.stderr.text(),
            screen: self.screen.text(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
