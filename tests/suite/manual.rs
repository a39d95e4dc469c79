//! Runs the commands of the README and the docs.
//!
//! A `pde` block whose first line is `# NAME.pde` is saved under that name. Each line of an `sh` block that starts
//! with `lorfsc` must then succeed, in a folder that also holds `pde-specs/`.

use crate::commands::Folder;
use std::path::{Path, PathBuf};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.is_file());
    paths.sort();
    paths
}

/// The words of a command line, as a shell would part them, up to a comment, a pipe or a redirection.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split(['\'', '"']).enumerate();
    let words =
        parts.flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
    words.take_while(|word| !["#", "|", ">"].contains(word)).collect()
}

#[test]
fn every_command_in_the_manual_succeeds() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = files_in(root).into_iter().chain(files_in(&root.join("docs")));
    let mut commands = 0;
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let (folder, text) = (Folder::new(), std::fs::read_to_string(&page).unwrap());
        let specs = folder.0.path().join("pde-specs");
        std::fs::create_dir(&specs).unwrap();
        for spec in files_in(&root.join("pde-specs")) {
            std::fs::copy(&spec, specs.join(spec.file_name().unwrap())).unwrap();
        }
        for (language, body) in text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
            let name =
                body.lines().next().and_then(|line| line.strip_prefix("# ")).filter(|name| name.ends_with(".pde"));
            if let ("pde", Some(name)) = (language, name) {
                folder.write(name, body);
            }
            for line in body.lines().filter(|line| language == "sh" && line.starts_with("lorfsc ")) {
                let words = words(line);
                let output = folder.command(words[1]).args(&words[2..]).output().unwrap();
                assert!(
                    output.status.success(),
                    "{}: {line}\n{}",
                    page.display(),
                    String::from_utf8_lossy(&output.stderr)
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 15, "only {commands} commands were found");
}
