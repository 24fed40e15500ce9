//! Links the helper statically on glibc Linux, so that it runs on any host.
//!
//! `+crt-static` would do this, but `cargo install --git` ignores a repository's Cargo configuration. Instead the
//! linker is shown stand-ins for the shared libraries, each a script that names the static archives.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const RUNTIME: &str = "GROUP(-l:libc.a -l:libgcc.a -l:libgcc_eh.a)";
const STAND_INS: [(&str, &str); 3] = [("libc.so", RUNTIME), ("libgcc_s.so", RUNTIME), ("libm.so", "GROUP(-l:libm.a)")];

fn ask_compiler(arguments: &[&str]) -> String {
    let compiler = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let output = Command::new(compiler).args(arguments).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).trim().into()).unwrap_or_default()
}

fn linker_has(file: &str) -> bool {
    Path::new(&ask_compiler(&[&format!("-print-file-name={file}")])).is_absolute()
}

fn glibc_minor_version() -> Option<u32> {
    let macros = ask_compiler(&["-dM", "-E", "-include", "features.h", "-xc", "/dev/null"]);
    macros.lines().find_map(|line| line.strip_prefix("#define __GLIBC_MINOR__ ")?.parse().ok())
}

fn stand_in(program: &str, libraries: &[(&str, &str)]) -> std::io::Result<()> {
    let directory = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join(program);
    std::fs::create_dir_all(&directory)?;
    println!("cargo::rustc-link-arg-bin={program}=-L{}", directory.display());
    libraries.iter().try_for_each(|(name, script)| std::fs::write(directory.join(name), script))
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name: &str| env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("OS") != "linux" || setting("ENV") != "gnu" {
        return Ok(());
    }
    // Saves 300 kB, and the time to read them at each start. The start-up code of an older glibc would not apply such relocations.
    if glibc_minor_version() >= Some(36) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    if setting("FEATURE").contains("crt-static") {
        return Ok(());
    }
    if let Some(missing) = ["libc.a", "libm.a", "libgcc_eh.a", "rcrt1.o"].into_iter().find(|file| !linker_has(file)) {
        let fix = "install glibc's static libraries (libc6-dev, or glibc-static)";
        return Err(std::io::Error::other(format!("hookgate-helper must be static, but {missing} is missing; {fix}")));
    }
    stand_in("hookgate-helper", &STAND_INS)?;
    // `hookgate` itself stays dynamic: it looks up host names, which takes the system's NSS modules.
    // It still starts sooner with one library less to load.
    stand_in("hookgate", &[("libgcc_s.so", "GROUP(-l:libgcc_eh.a -l:libgcc.a)")])?;
    println!("cargo::rustc-link-arg-bin=hookgate-helper=-static-pie");
    Ok(())
}
