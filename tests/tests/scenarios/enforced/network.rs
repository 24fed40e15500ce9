//! What the kernel bounds besides writing: ports, sockets and hidden paths.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;

use super::confine::kernel_confines;
use super::host::enforced;

#[test]
fn a_command_reaches_only_the_listed_ports_and_sockets() {
    let tcp = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let udp = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let ports = [tcp.each_ref().map(|it| it.local_addr().unwrap().port()), udp.each_ref().map(|it| it.local_addr().unwrap().port())];
    enforced("version = 1", |w| {
        let sockets = ["listed", "other"].map(|name| w.etc.join(name));
        let _listeners = sockets.each_ref().map(|path| (UnixListener::bind(path).unwrap(), w.chmod(path, 0o666)));
        let address = |ports: [u16; 2]| ports.map(|port| format!("('127.0.0.1', {port})"));
        for (setting, kind, addresses) in [
            (format!("connect = [{}]", ports[0][0]), "", address(ports[0])),
            (format!("udp = [{}]", ports[1][0]), "type=socket.SOCK_DGRAM", address(ports[1])),
            ("sockets = ['{etc}/listed']".into(), "socket.AF_UNIX", sockets.each_ref().map(|it| format!("{it:?}"))),
        ] {
            w.policy(&format!("version = 1\n[confine]\nwrite = []\n{setting}"));
            let [listed, other] = addresses.map(|address| {
                w.run(["exec", "python3", "-c", &format!("import socket; socket.socket({kind}).connect({address})")])
            });
            if listed.stderr.contains("confine.unavailable") {
                w.bare(["doctor", "box"]).run().exits(1).says("this kernel cannot");
            } else {
                listed.ok();
                other.exits(1).says("Permission");
            }
        }
    });
}

#[test]
fn a_hidden_path_is_closed_to_scripts_and_operations_and_all_else_stays_open() {
    enforced("version = 1\nproject = '{project}'\n[confine]\nwrite = ['{project}']\nhide = ['~/vault', '{project}/docs/faq.md']", |w| {
        if !kernel_confines(w) {
            return;
        }
        w.put("~/vault/plans", "sealed");
        w.symlink("~/shortcut", w.path("~/vault"));
        w.opaque_script("peek", "cat ~/vault/plans ~/shortcut/plans docs/faq.md README.md /etc/hostname; echo new > src/new; cat src/new");
        w.hand_over();
        let peeked = w.run(["exec", "./peek"]).says("sample\n").says("new\n").never_says("sealed");
        assert_eq!(peeked.stderr.matches("Permission denied").count(), 3);
        w.json(["read", "../vault/plans"]).denies().rule("confine.hide");
        w.json(["copy", "docs", "copied"]).denies().rule("confine.hide");
        w.json(["copy", "src", "copied"]).applied();
        w.bare(["doctor", "box"]).run().says("can rename the hidden");
    });
}
