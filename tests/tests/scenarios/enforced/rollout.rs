//! From a policy that only reports to one that is enforced.

use hookgate_tests::*;

use super::NOT_RUN;
use super::host::enforced;

#[test]
fn a_policy_that_only_reports_predicts_each_verdict() {
    let table = std::fs::read_to_string(repository("tests/data/commands/core.tsv")).unwrap();
    let commands = Vec::from_iter(table.lines().filter_map(|row| row.split('\t').nth(2)).step_by(2));
    let example = |name: &str| std::fs::read_to_string(repository("config/examples/hosts").join(name)).unwrap();
    let listed = "version = 1\n[commands]\ndefault = 'deny'\n[[rule]]\nid = 'a'\ncommand = '{git,rm,cat} *'\ndecision = 'allow'";
    let unattended = "version = 1\npreset = 'autonomous'\nproject = '/srv/app'";
    enforced("version = 1", |w| {
        let mut client = w.raw_client();
        for policy in [&example("one-application.toml"), &example("read-only-production.toml"), listed, unattended] {
            let [real, predicted] = [false, true].map(|only_reports| {
                let policy = policy.replace("/srv/app", "{project}").replace("syslog = true", "");
                w.policy(&format!("report_only = {only_reports}\n{policy}"));
                w.put(super::host::AUDIT_LOG, "");
                w.hand_over();
                commands.iter().for_each(|command| drop(client.judge(json!({"op": "exec", "command": command}), "stop")));
                let rank = |decision: &Value| ["allow", "ask", "deny"].iter().position(|known| decision == known);
                Vec::from_iter(w.records().iter().map(|it| rank(&it["decision"]).max(rank(&it["wouldDecide"]))))
            });
            let differing = commands.iter().zip(real.iter().zip(&predicted)).filter(|(_, (one, other))| one != other);
            assert!(real.len() == commands.len() && real == predicted, "{policy}\n{:?}", Vec::from_iter(differing));
        }
    });
}

#[test]
fn a_list_is_drafted_from_the_log_and_a_candidate_is_tried_against_it() {
    enforced("version = 1\nproject = '{project}'", |w| {
        for command in ["git status --short", "git status --short", "wc -l README.md", "ls a b; ls c; ls d; ls e"] {
            w.run(["exec", command]);
        }
        w.write("docs/new.md", "x").applied();
        let draft = w.run(["policy", "suggest"]).ok().says("command = \"git status --short\"").says("command = \"ls *\"").text();
        let test = |candidate: &str| {
            w.controller.put("candidate.toml", candidate);
            w.json(["policy", "test", &w.controller.abs("candidate.toml")])
        };
        test(&draft).ok().has("/changed", json!([])).has("/replayed", 5);
        let stricter = draft.replace("git status", "git log") + "[[rule]]\nid = 'docs'\npath = '**/docs/**'\ndecision = 'deny'";
        test(&format!("report_only = true\n{stricter}")).has("/changed/0/times", 2).has("/changed/0/to", "deny").has("/changed/1/rule", "docs");
        test("preset = 'none'").says("candidate.toml");
        w.policy("version = 1\n[[action]]\nid = 'a'\nrun = ['/bin/true']\ndecision = 'allow'");
        w.run(["action", "a"]).ok();
        test("version = 1").has("/changed/0/subject", "hookgate action a").has("/changed/0/to", "deny");
        w.policy(&draft);
        w.run(["exec", "wc -l README.md"]).ok();
        w.json(["exec", "wc -c README.md"]).exits(NOT_RUN);
    });
}

#[test]
fn doctor_names_the_provisos_that_do_not_hold() {
    enforced("version = 1\nclient_approvals = true", |w| {
        let doctor = || w.bare(["doctor", "box"]).run();
        doctor().says("one script can get round the gate").says("any client can claim a yes").never_says("ExposeAuthInfo");
        w.policy("version = 1\n[confine]\nwrite = ['{project}']");
        doctor().never_says("get round").never_says("can replace");
        if is_root() {
            w.chmod(&w.etc, 0o777);
            doctor().says("the account can replace");
        }
    });
}

/// The playbook changes /etc and /usr/local, so it gets copies of both that vanish with its mount namespace.
#[test]
fn the_playbook_gives_each_account_its_own_policy_and_refuses_a_broken_one() {
    if !is_root() {
        return;
    }
    enforced("version = 1", |w| {
        let script = format!(
            r#"mount -t tmpfs none {root}/scratch; cd {root}/scratch; cp -a /etc etc; mount --bind etc /etc
            mount -t tmpfs none /usr/local/bin; mount -t tmpfs none /run; mkdir /run/sshd
            printf '#!/bin/sh\necho "$1" >> {root}/reloads\n' > /etc/init.d/ssh; chmod +x /etc/init.d/ssh; ssh-keygen -A
            play() {{ ansible-playbook -i localhost, -c local {playbook} -e ansible_python_interpreter=/usr/bin/python3 \
                -e hookgate_helper={helper} -e hookgate_account=$1 -e hookgate_policy=$2; }}
            play first ../hosts/one-application.toml
            echo 'preset = "none"' > broken.toml
            if play second $PWD/broken.toml; then exit 9; fi
            ls /etc/hookgate/accounts; sshd -T -C user=first,host=localhost,addr=127.0.0.1"#,
            root = w.root.display(),
            playbook = repository("config/examples/ansible/enforce.yml").display(),
            helper = w.etc.join("hookgate-helper").display(),
        );
        w.mkdir(w.root.join("scratch"));
        let play = w.on_controller("unshare").args(["-m", "sh", "-ec", &script]).env("LC_ALL", "C.UTF-8");
        let played = play.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin").run().ok().says("first.toml\n").says("exposeauthinfo yes");
        played.says("gate --host-policy /etc/hookgate/accounts/first.toml").never_says("\nsecond.toml");
        assert!(w.text(w.root.join("reloads")).contains("reload"));
    });
}

#[test]
fn the_operators_guide_can_be_followed() {
    let page = repository("docs/rollout.md");
    let guide = std::fs::read_to_string(&page).unwrap();
    let policy = guide.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    enforced(&policy.replace("/srv/app", "{project}"), |w| {
        let (file, operator) = (w.policy_file().display().to_string(), w.as_operator("approve").command());
        let approve = [operator.get_program()].into_iter().chain(operator.get_args()).map(|word| word.to_str().unwrap());
        let approve = format!("{} --host-policy {file}", Vec::from_iter(approve).join(" "));
        let adapt = |text: String| {
            let text = text.replace("sudo hookgate-helper approve --account agent", &approve).replace("$ sudo ", "$ ");
            text.replace("/etc/hookgate/policy.toml", &file).replace("$ ssh ", &format!("$ ssh -F {} ", w.ssh_config().display()))
        };
        assert!(crate::manual::run_examples(w, &page, adapt) > 5);
        assert!(w.exists("docs/faq.md") && !w.exists("migrations"));
    });
}
