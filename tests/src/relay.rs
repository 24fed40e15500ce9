//! A TCP relay on loopback that can delay, stall or cut what passes through it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::World;

#[derive(Default)]
struct Shared {
    /// The bytes that may still pass, in both directions together.
    allowance: AtomicUsize,
    stalled: AtomicBool,
    sockets: Mutex<Vec<TcpStream>>,
}

pub struct Relay(Arc<Shared>);

impl Relay {
    /// Makes `alias` reach the world's first host with this much added to each round trip.
    pub fn start(world: &World, alias: &str, round_trip: Duration) -> Self {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), world.sshd().port);
        let config = std::fs::read_to_string(world.ssh_config()).unwrap();
        let block = format!(
            "Host {alias}\nHostName 127.0.0.1\nPort {}\nHostKeyAlias [127.0.0.1]:{port}\nIdentityFile {}\nUserKnownHostsFile {}\n",
            listener.local_addr().unwrap().port(),
            world.client_key().display(),
            world.known_hosts().display()
        );
        std::fs::write(world.ssh_config(), block + &config).unwrap();
        let shared = Arc::new(Shared { allowance: usize::MAX.into(), ..Shared::default() });
        let relay = Self(shared.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    to.set_nodelay(true).unwrap();
                    shared.sockets.lock().unwrap().push(to.try_clone().unwrap());
                    carry(from.try_clone().unwrap(), to.try_clone().unwrap(), round_trip / 2, shared.clone());
                }
            }
        });
        relay
    }

    /// Lets this many more bytes through, and holds the rest.
    pub fn stall_after(&self, bytes: usize) {
        self.0.allowance.store(bytes, SeqCst);
    }

    pub fn is_stalled(&self) -> bool {
        self.0.stalled.load(SeqCst)
    }

    pub fn resume(&self) {
        self.0.allowance.store(usize::MAX, SeqCst);
        self.0.stalled.store(false, SeqCst);
    }

    /// Breaks the open connections. New ones still get through.
    pub fn cut(&self) {
        self.0.sockets.lock().unwrap().drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration, shared: Arc<Shared>) {
    let (sender, receiver) = mpsc::sync_channel::<(Instant, Vec<u8>)>(1024);
    thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            // A delayed acknowledgement here would be a stall that the real link does not have.
            let _ = rustix::net::sockopt::set_tcp_quickack(&from, true);
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in receiver {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            while shared.allowance.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(bytes.len())).is_err() {
                shared.stalled.store(true, SeqCst);
                thread::sleep(Duration::from_millis(2));
            }
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
