use std::path::{Path, PathBuf};

use hookgate_config::Decision::{self, Allow, Ask, Deny};
use hookgate_config::{Anchors, Layer, Policy, PolicyFile, SettingsError, Source, Statement};
use hookgate_protocol::{Code, Kind};
use hookgate_shell::{Act, Concern, Resolved, Run, Word};

use crate::*;

const HOME: &str = "/home/me";
const PROJECT: &str = "/home/me/app";

impl Work for Vec<Fact> {
    fn facts(&self) -> &[Fact] {
        self
    }
}

/// The settings of an account, built up a layer at a time.
struct Settings {
    policies: Vec<PolicyInForce>,
    broken: Vec<BrokenSettings>,
    host: HostRules,
}

impl Settings {
    fn new(account_policy: &str) -> Self {
        Self { policies: Vec::new(), broken: Vec::new(), host: HostRules::default() }
            .with(PolicyKind::Merged, account_policy)
    }

    fn with(mut self, kind: PolicyKind, policy: &str) -> Self {
        let (path, anchors) = (Path::new("/policy.toml"), Anchors { home: HOME.into(), project: Some(PROJECT.into()) });
        let file = PolicyFile::parse(path, &format!("version = 1\n{policy}"), Layer::Host).unwrap();
        let statement = Statement::new(file, Source::File(path.into()), Path::new(HOME));
        self.policies.push(PolicyInForce { policy: Policy::merge(&[statement], &anchors, None), anchors, kind });
        self
    }

    fn on(self, host: HostRules) -> Self {
        Self { host, ..self }
    }

    fn judge_all(&self, facts: Vec<Fact>) -> Judged<Vec<Fact>> {
        let git = Path::new(PROJECT).join(".git");
        let projects = [Project { root: PROJECT.into(), control: vec![git.clone(), git] }];
        let Self { policies, broken, host } = self;
        Criteria { policies, broken, host, host_name: None, home: Path::new(HOME), projects: &projects, agent: None }
            .judge(facts)
    }

    #[track_caller]
    fn says(&self, fact: impl Into<Fact>, decision: Decision, rule: &str) {
        let verdict = self.judge_all(vec![fact.into()]).ruling().verdict();
        assert_eq!((verdict.decision, verdict.rule.as_str()), (decision, rule), "{}", verdict.reason);
    }
}

/// A path that ends in a slash is a directory.
fn file(act: Act, path: &str) -> FileFact {
    let kind = if path.ends_with('/') { Kind::Directory } else { Kind::File };
    FileFact::new(act, &Resolved::assumed(&Path::new(PROJECT).join(path), kind))
}

fn removal(path: &str, git: Result<GitContents, String>) -> FileFact {
    FileFact { git: Some(git), ..file(Act::Remove, path) }
}

fn run(command: &str) -> Run {
    Run { argv: command.split(' ').map(Word::from).collect(), ..Run::default() }
}

fn concern(rule: &'static str) -> Concern {
    Concern::new(rule, format!("because of {rule}"))
}

fn rule(key: &str, pattern: &str, decision: &str) -> String {
    format!("[[rule]]\nid = \"{decision}-it\"\n{key} = \"{pattern}\"\ndecision = \"{decision}\"\n")
}

#[test]
fn a_removal_goes_by_what_git_has_there() {
    let settings = Settings::new("");
    settings.says(removal("build/", Ok(GitContents::default())), Allow, "delete.untracked");
    settings.says(removal("src/", Ok(GitContents { tracked: 2, ..GitContents::default() })), Ask, "delete.tracked");
    settings.says(removal("src/", Err("the index is damaged".into())), Ask, "delete.git-failed");
    settings.says(file(Act::Remove, "/srv/data/"), Ask, "delete.external");
    settings.says(FileFact { temporary: vec![true], ..file(Act::Remove, "/tmp/job/") }, Allow, "delete.temporary");
}

#[test]
fn no_rule_lifts_a_root_or_a_guard() {
    let settings = Settings::new(&rule("path", "/**", "allow"));
    settings.says(file(Act::Remove, "/srv/data/"), Allow, "allow-it");
    settings.says(file(Act::Remove, "../"), Deny, "delete.root");
    settings.says(file(Act::Remove, ".git/objects/"), Deny, "delete.git-control");
    let guard = Some(Guard { path: PathBuf::from(PROJECT), decision: Ask, what: "guarded" });
    settings.says(FileFact { guard, ..file(Act::Write, "x") }, Ask, "self.protect");
}

#[test]
fn a_secret_is_protected_under_either_name_and_inside_a_tree() {
    let settings = Settings::new("");
    let protected = "files.internal.protected.read";
    settings.says(file(Act::Read, ".env"), Ask, protected);
    settings.says(FileFact { requested: Path::new(PROJECT).join(".env"), ..file(Act::Read, "notes") }, Ask, protected);
    settings.says(FileFact { inside: vec!["a/.env".into()], ..file(Act::Read, "src/") }, Ask, protected);
    settings.says(file(Act::Look, ".env"), Allow, "files.internal.unprotected.read");
}

#[test]
fn an_allow_rule_lifts_a_concern_but_no_doubt() {
    let forced = || About::Run(Run { concerns: vec![concern("git.push-force")], ..run("git push -f") });
    Settings::new("").says(forced(), Ask, "git.push-force");
    let settings = Settings::new(&rule("command", "*", "allow"));
    settings.says(forced(), Allow, "allow-it");
    settings.says(About::Doubt(concern("shell.syntax")), Ask, "shell.syntax");
}

#[test]
fn read_only_lets_through_only_what_looks() {
    let settings = Settings::new("preset = \"read-only\"");
    settings.says(About::Run(Run { look_only: true, ..run("ls") }), Allow, "commands.default");
    settings.says(About::Run(run("make")), Deny, "commands.read-only");
    settings.says(About::Doubt(concern("shell.syntax")), Deny, "shell.syntax");
}

#[test]
fn a_floor_tightens_and_never_loosens() {
    let (allow, deny) = (rule("command", "make *", "allow"), rule("command", "make *", "deny"));
    Settings::new(&allow).with(PolicyKind::Floor, &deny).says(About::Run(run("make")), Deny, "deny-it");
    Settings::new(&deny).with(PolicyKind::Floor, &allow).says(About::Run(run("make")), Deny, "deny-it");
}

#[test]
fn a_changed_file_asks_only_about_what_it_speaks_of() {
    let settings =
        Settings::new("").with(PolicyKind::Changed("/policy.toml".into()), &rule("command", "make *", "allow"));
    settings.says(About::Run(run("make")), Ask, Finding::CHANGED_FILE);
    settings.says(About::Run(run("ls")), Allow, "commands.default");
}

#[test]
fn a_hosts_question_depends_on_how_it_is_enforced() {
    let on = |host| Settings::new("").with(PolicyKind::Host, &rule("command", "make *", "ask")).on(host);
    let enforced = || HostRules { enforced: true, ..HostRules::default() };
    on(enforced()).says(About::Run(run("make")), Deny, "ask-it");
    on(HostRules { client_approvals: true, ..enforced() }).says(About::Run(run("make")), Ask, "ask-it");
    let judged = on(HostRules { report_only: true, ..enforced() }).judge_all(vec![About::Run(run("make")).into()]);
    assert_eq!((judged.ruling().decision(), judged.ruling().reported().unwrap().decision), (Allow, Deny));
}

#[test]
fn broken_settings_deny_what_they_could_have_governed() {
    let mut settings = Settings::new("");
    let error = SettingsError::new(Path::new("/deletion.json"), "is broken", "mend it");
    settings.broken.push(BrokenSettings { governs: Governs::Deletions, error });
    settings.says(file(Act::Remove, "a"), Deny, "settings.broken");
    settings.says(file(Act::Write, "a"), Allow, "files.internal.unprotected.write");
}

#[test]
fn only_an_allow_or_an_approved_question_is_cleared() {
    let refusal = |fact: FileFact, approved| {
        Settings::new("").judge_all(vec![fact.into()]).clear(approved).err().map(|it| it.code)
    };
    assert_eq!(refusal(file(Act::Read, "a"), false), None);
    assert_eq!(refusal(file(Act::Read, ".env"), false), Some(Code::NotApproved));
    assert_eq!(refusal(file(Act::Read, ".env"), true), None);
    assert_eq!(refusal(file(Act::Remove, "/"), true), Some(Code::Denied));
}

#[test]
fn further_findings_cannot_lift_an_objection() {
    let mut judged = Settings::new("").judge_all(vec![file(Act::Read, ".env").into()]);
    let mut further = Ruling::new(&HostRules::default());
    further.add(Finding::new(Allow, "hook.lenient", "a hook", "it is fine".into()));
    judged.tighten(further);
    assert_eq!(judged.ruling().decision(), Ask);
}
