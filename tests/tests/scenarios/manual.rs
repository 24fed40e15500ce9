//! The manual's examples run, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use hookgate_tests::*;

fn pages() -> Vec<PathBuf> {
    let listed = ["docs", "docs/agents"].into_iter().flat_map(|folder| fs::read_dir(repository(folder)).unwrap());
    let pages = listed.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    pages.chain([repository("README.md")]).collect()
}

fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split(&format!("```{language}\n")).skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

/// In `expected`, `...` stands for any text.
fn fits(expected: &str, mut actual: &str) -> bool {
    let mut pieces = expected.split("...");
    actual.starts_with(pieces.clone().next().unwrap())
        && pieces.all(|piece| actual.split_once(piece).map(|(_, rest)| actual = rest).is_some())
}

/// Runs each `$` line of a page on the controller, and gives their number. `adapt` fits the page to the world.
pub(crate) fn run_examples(w: &World, page: &Path, adapt: impl Fn(String) -> String) -> usize {
    let path = format!("{}:{}", binary("hookgate").parent().unwrap().display(), std::env::var("PATH").unwrap());
    let text = adapt(fs::read_to_string(page).unwrap()).replace("/srv/app", &w.abs("."));
    let mut ran = 0;
    // A dialog needs a person, and is tested where it is built.
    for block in blocks(&text, "console").into_iter().filter(|block| !block.contains("[y/N]")) {
        for example in format!("\n{block}").split("\n$ ").skip(1) {
            let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
            let output = w.on_controller("sh").args(["-c", &format!("exec 2>&1; {command}")]).env("PATH", &path).run();
            let actual = output.text().replace(&w.controller.abs("."), "/home/me/app");
            // With --nocapture this gives a page's author the real output.
            println!("$ {command}\n{actual}");
            assert!(fits(expected.trim_end(), &actual), "{} shows\n{expected}\nbut got\n{actual}", page.display());
            ran += 1;
        }
    }
    ran
}

fn has_examples(page: &Path) -> bool {
    !blocks(&fs::read_to_string(page).unwrap(), "console").is_empty()
}

#[test]
fn console_examples_print_what_they_show() {
    // The operator's guide needs an enforced host, and is run with those.
    let pages = Vec::from_iter(pages().into_iter().filter(|page| has_examples(page) && !page.ends_with("rollout.md")));
    assert!(pages.len() >= 4);
    for page in pages {
        let w = World::ssh();
        w.enrol("box");
        w.cache_helper();
        w.fixture();
        w.controller.fixture();
        for home in [&w.controller, &*w] {
            home.script("tidy.sh", "/usr/bin/python3 -c 'import os, shutil; shutil.rmtree(os.getcwd() + \"/drafts\")'");
        }
        run_examples(&w, &page, |text| text);
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    let has_heading = |page: &Path, anchor: &str| {
        let slug = |line: &str| {
            line.trim_start_matches(['#', ' '])
                .to_lowercase()
                .replace(' ', "-")
                .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
        };
        fs::read_to_string(page).unwrap().lines().any(|line| line.starts_with('#') && slug(line) == anchor)
    };
    for page in pages() {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let leads = link.contains("://") || target.exists() && (anchor.is_empty() || has_heading(&target, anchor));
            assert!(leads, "{} links to {link}", page.display());
        }
    }
}
