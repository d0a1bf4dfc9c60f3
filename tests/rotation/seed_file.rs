//! `certwire seed rotate` on a real file.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::state::SEED;

fn rotate(file: &Path) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_certwire")).args(["seed", "rotate"]).arg(file).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn each_step_replaces_the_file_whole_and_keeps_comments_mode_and_links() {
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("real.seed"), folder.path().join("link.seed"));
    fs::write(&file, format!("# staging\n{SEED}\n# ask before changing\n")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o440)).unwrap();
    symlink(&file, &link).unwrap();
    for step in 1..=3 {
        let before = file.metadata().unwrap().ino();
        let (succeeded, said) = rotate(&link);
        assert!(succeeded && said.contains(&format!("Step {step} of 3")) && said.contains("Deploy"), "{said}");

        let (text, metadata) = (fs::read_to_string(&file).unwrap(), file.metadata().unwrap());
        assert!(text.starts_with("# staging\n") && text.contains("# ask before changing\n"));
        assert!(text.contains(SEED));
        assert_eq!(text.contains(&format!("\n# retired {SEED}\n")), step == 3);
        assert!(text.split_whitespace().all(|word| word.len() < 64 || !said.contains(word)));
        // A file that is written in place could be cut short by a crash.
        assert!(metadata.ino() != before && metadata.mode() & 0o777 == 0o440 && link.is_symlink());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}

#[test]
fn a_file_that_another_rotation_holds_stays_as_it_is() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, SEED).unwrap();
    file.as_file().lock().unwrap();
    let (succeeded, said) = rotate(file.path());
    assert!(!succeeded && said.contains("another `certwire seed rotate`"), "{said}");
    assert_eq!(fs::read_to_string(&file).unwrap(), SEED);
    file.as_file().unlock().unwrap();
    assert!(rotate(file.path()).0);
}

#[test]
fn rotations_at_once_never_take_the_same_step() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for _ in 0..20 {
        fs::write(&file, SEED).unwrap();
        let runs = std::thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(|| rotate(file.path()))).map(|run| run.join().unwrap())
        });
        let mut steps: Vec<_> = runs.iter().filter(|(succeeded, _)| *succeeded).map(|(_, said)| &said[..6]).collect();
        steps.sort();
        assert_eq!(steps, ["Step 1", "Step 2", "Step 3"][..steps.len().max(1)]);
    }
}

#[test]
fn a_file_that_is_no_seed_file_stays_as_it_is() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "correct horse battery staple\n").unwrap();
    assert!(!rotate(file.path()).0);
    assert_eq!(fs::read_to_string(&file).unwrap(), "correct horse battery staple\n");
}
