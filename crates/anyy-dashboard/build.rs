//! Lists the files of `assets/` for `include_bytes!`, so that adding a page needs no second list.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn collect(directory: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.is_dir() {
            collect(&path, files)?;
        } else if path.extension().is_some_and(|kind| kind == "js" || kind == "css" || kind == "svg") {
            files.push(path);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=assets");
    let mut files = Vec::new();
    collect(Path::new("assets"), &mut files)?;
    files.sort();
    let row =
        |path: &PathBuf| format!(r#"({path:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?}))),"#);
    let list = format!("&[{}]", files.iter().map(row).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("assets.rs"), list)
}
