//! Puts the code that start-up and a turn run in one place. The kernel maps a program 64 kB or more at a time, so
//! scattered among the rest, it would bring half of the binary into memory.

fn main() {
    println!("cargo::rerun-if-changed=hot-code.ld");
    let variable = |name| std::env::var(name).unwrap_or_default();
    // Not every linker reads scripts.
    let default_linker = variable("RUSTC_LINKER").is_empty() && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") == "release" && variable("TARGET") == "x86_64-unknown-linux-gnu" && default_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/hot-code.ld", variable("CARGO_MANIFEST_DIR"));
        // The usual table of relocations is 2 MB, all of it read at each start.
        if variable("HOST") == variable("TARGET") && glibc_minor_version() >= Some(36) {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
}

fn glibc_minor_version() -> Option<u32> {
    let output = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().strip_prefix("glibc 2.")?.parse().ok()
}
