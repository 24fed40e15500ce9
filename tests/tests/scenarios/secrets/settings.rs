//! `[secrets]`.

use hookgate_tests::*;

use super::{PASSWORD, assert_masked, project};

fn shown(w: &World, path: &str) -> String {
    w.run(["--mask", "read", path]).ok().text()
}

both!(names_patterns_and_exemptions_are_followed, |w| {
    project(w);
    w.put(".env", "ACME_SEED=tulip-garden\nDEMO_TOKEN=demo-Xk29fLq81Zp\n");
    w.put("notes", "tulip-garden\nticket T-4711\nDEMO_TOKEN=demo-Xk29fLq81Zp\nAKIAEXAMPLE7Q2W9Z4RT\n");
    let before = shown(w, "notes");
    assert!(before.contains("tulip") && before.contains("4711") && !before.contains("Xk29") && !before.contains("AKIA"), "{before}");
    w.account_policy("[secrets]\nnames = ['acme_*']\npatterns = ['T-(\\d+)']\nexempt = ['DEMO_*', 'aws-access-key']");
    let after = shown(w, "notes");
    assert_masked(&after, "ACME_SEED in .env");
    assert!(after.contains("ticket T-[hookgate") && after.contains("Xk29") && after.contains("AKIA"), "{after}");
    w.run(["policy", "show"]).ok().says("secrets.names").says("acme_*");
});

both!(only_a_trusted_project_can_weaken_masking, |w| {
    project(w);
    for weaker in ["mask = false", "exempt = ['*']"] {
        w.project_policy(&format!("[files]\nprotected = ['!.env']\n[secrets]\n{weaker}"));
        assert_masked(&shown(w, "config.txt"), "DATABASE_URL in .env");
    }
    w.trust().ok();
    assert!(shown(w, "config.txt").contains(PASSWORD));
});

both!(an_untrusted_project_can_have_more_masked, |w| {
    project(w);
    w.account_policy("[secrets]\nmask = false");
    assert!(shown(w, "config.txt").contains(PASSWORD));
    w.project_policy("[secrets]\nmask = true\npatterns = ['mode \\w+']");
    assert!(!shown(w, "config.txt").contains("production"));
});

both!(a_bad_pattern_is_named, |w| {
    for (pattern, cause) in [("a(", "not a valid regular expression"), ("a*", "matches empty text")] {
        w.account_policy(&format!("[secrets]\npatterns = ['{pattern}']"));
        w.run(["policy", "validate"]).says(cause).says("policy.toml");
    }
});

both!(a_stated_protection_holds_even_for_loading, |w| {
    project(w);
    w.check(["exec", "source .env && make"]).allows();
    w.account_policy("[files.access.internal.protected]\nread = 'deny'");
    w.check(["exec", "source .env && make"]).denies();
    w.check(["exec", "grep ^PORT= .env"]).denies();
});
