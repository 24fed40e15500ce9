//! Links the helper statically on glibc Linux, so that it runs on any host.
//!
//! `+crt-static` would do this, but `cargo install --git` ignores a repository's Cargo configuration. Instead the
//! linker is shown stand-ins for the shared libraries, each a script that names the static archives.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const RUNTIME: &str = "GROUP(-l:libc.a -l:libgcc.a -l:libgcc_eh.a)";
const STAND_INS: [(&str, &str); 3] = [("libc.so", RUNTIME), ("libgcc_s.so", RUNTIME), ("libm.so", "GROUP(-l:libm.a)")];

fn linker_has(file: &str) -> bool {
    let compiler = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let output = Command::new(compiler).arg(format!("-print-file-name={file}")).output();
    // For a file that it lacks, it prints the bare name.
    output.is_ok_and(|output| output.stdout.starts_with(b"/"))
}

#[expect(clippy::disallowed_methods, reason = "no other process shares the build's files")]
fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name: &str| env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("OS") != "linux" || setting("ENV") != "gnu" || setting("FEATURE").contains("crt-static") {
        return Ok(());
    }
    if let Some(missing) = ["libc.a", "libm.a", "libgcc_eh.a", "rcrt1.o"].into_iter().find(|file| !linker_has(file)) {
        let fix = "install glibc's static libraries (libc6-dev, or glibc-static)";
        return Err(std::io::Error::other(format!("hookgate-helper must be static, but {missing} is missing; {fix}")));
    }
    let directory = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    for (name, script) in STAND_INS {
        std::fs::write(directory.join(name), script)?;
    }
    // `hookgate` itself stays dynamic: it looks up host names, which takes the system's NSS modules.
    println!("cargo::rustc-link-arg-bin=hookgate-helper=-L{}", directory.display());
    println!("cargo::rustc-link-arg-bin=hookgate-helper=-static-pie");
    Ok(())
}
