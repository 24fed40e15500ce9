//! `hookgate helper add`: getting a helper for hosts of another platform, from a file or by building it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hookgate_config::{Dirs, update_file};
use hookgate_gateway::{helper_for, platform_of, supplied_helper};
use hookgate_protocol::text::show_path;
use hookgate_protocol::{Code, Failure};
use serde_json::json;

use crate::globals::Globals;
use crate::output::{print_result, remark};
use crate::status;

const BUILD_SCRIPT: &str = include_str!("../../packaging/build-helper");
/// Where `cargo install` found the sources, which it leaves there.
const SOURCES: &str = env!("CARGO_MANIFEST_DIR");
const ELF: &[u8] = b"\x7fELF";
const MACH_O: &[u8] = b"\xcf\xfa\xed\xfe";
/// For each platform that has packages: how an executable starts, and where it names which processor.
const HEADERS: [(&str, &[u8], usize, &[u8]); 4] = [
    ("linux-x86_64", ELF, 18, &[62, 0]),
    ("linux-aarch64", ELF, 18, &[183, 0]),
    ("macos-x86_64", MACH_O, 4, &[7, 0]),
    ("macos-aarch64", MACH_O, 4, &[12, 0]),
];

#[doc = concat!("The subcommands of `hookgate helper`.")]
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub(crate) enum HelperCommand {
    /// Build the helper for a platform, or take it from a file
    #[command(
        after_help = "Examples:\n  hookgate helper add linux-aarch64\n  hookgate helper add linux-x86_64 --from hookgate-0.2.0-macos-aarch64.tar.gz"
    )]
    Add {
        /// As an error has named it, such as linux-aarch64
        #[arg(value_parser = platform)]
        platform: String,
        /// A release archive or a platform's npm package, a hookgate-helper, or a checkout to build in
        #[arg(long, value_name = "PATH")]
        from: Option<PathBuf>,
    },
}

fn platform(text: &str) -> Result<String, &'static str> {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_platform = text.split_once('-').is_some_and(|(system, processor)| is_word(system) && is_word(processor));
    if is_platform {
        Ok(platform_of(&text.replacen('-', " ", 1)))
    } else {
        Err("give a system and a processor, such as linux-aarch64")
    }
}

pub(crate) fn run(HelperCommand::Add { platform, from }: HelperCommand, globals: &Globals) -> Result<u8, Failure> {
    let helper = match from {
        Some(file) if !file.is_dir() => take_from(&file, &platform)?,
        sources => build(&sources.unwrap_or(SOURCES.into()), &platform)?,
    };
    let is_right = |(_, start, at, processor): &(&str, &[u8], usize, &[u8])| {
        helper.starts_with(start) && helper.get(*at..at + processor.len()) == Some(processor)
    };
    if !HEADERS.iter().find(|(name, ..)| *name == platform).is_none_or(is_right) {
        return Err(Failure::invalid(format!(
            "that is not a program for {platform}; name a release archive with --from"
        )));
    }
    let path = supplied_helper(&platform);
    let shown = show_path(&path);
    update_file(&path, || Ok(helper)).map_err(|error| Failure::io(format_args!("cannot write {shown}"), error))?;
    if let Some(first) = helper_for(&platform).filter(|first| *first != path) {
        remark(&format!("{} came with this hookgate, and is used in its place", show_path(&first)));
    }
    print_result(
        &json!({"platform": platform, "path": shown}),
        &format!("The helper for {platform} is at {shown}."),
        globals.json,
    );
    Ok(status::OK)
}

fn read(file: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(file).map_err(|error| Failure::io(format_args!("cannot read {}", show_path(file)), error))
}

/// What a program prints. It tells the person itself what goes wrong.
fn output_of(command: &mut Command, problem: String) -> Result<Vec<u8>, Failure> {
    let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let output =
        output.map_err(|error| Failure::io(format_args!("cannot run {}", command.get_program().display()), error))?;
    if output.status.success() { Ok(output.stdout) } else { Err(Failure::new(Code::Failed, problem)) }
}

fn take_from(file: &Path, platform: &str) -> Result<Vec<u8>, Failure> {
    let (content, shown) = (read(file)?, show_path(file));
    if content.starts_with(ELF) || content.starts_with(MACH_O) {
        return Ok(content);
    }
    // tar would take a colon in a relative path for a host.
    let file = std::path::absolute(file).map_err(|error| Failure::io(&shown, error))?;
    let unreadable = || format!("{shown} is neither a hookgate-helper nor a package of hookgate");
    let listing = output_of(Command::new("tar").arg("-tzf").arg(&file), unreadable())?;
    let listing = String::from_utf8_lossy(&listing);
    let endings = [format!("/helpers/{platform}/hookgate-helper"), format!("-{platform}/bin/hookgate-helper")];
    let member = endings.iter().find_map(|ending| listing.lines().find(|name| name.ends_with(ending)));
    let member = member.ok_or_else(|| Failure::new(Code::NotFound, format!("{shown} has no helper for {platform}")))?;
    output_of(Command::new("tar").arg("-xzOf").arg(&file).args(["--", member]), unreadable())
}

fn build(sources: &Path, platform: &str) -> Result<Vec<u8>, Failure> {
    let way_out =
        format!("run `hookgate helper add {platform} --from FILE` with a release archive of any platform, or a helper");
    if !sources.join("Cargo.toml").is_file() {
        return Err(Failure::new(
            Code::NotFound,
            format!("hookgate's sources are not in {}; {way_out}", show_path(sources)),
        ));
    }
    remark(&format!("building the helper for {platform} from {}, which takes some minutes", show_path(sources)));
    // Unless the person has a place for builds, its gigabyte is given back.
    let own_place = std::env::var_os("CARGO_TARGET_DIR").map(PathBuf::from);
    let scratch = Dirs::from_env().cache.join("build").join(platform);
    let mut script = Command::new("bash");
    script
        .args(["-c", BUILD_SCRIPT, "build-helper", platform])
        .arg(sources)
        .arg(own_place.as_ref().unwrap_or(&scratch));
    let built = output_of(&mut script, format!("the helper was not built; mend that, or {way_out}"));
    let helper = built.and_then(|printed| read(Path::new(String::from_utf8_lossy(&printed).trim_end())));
    let _ = fs::remove_dir_all(scratch);
    helper
}
