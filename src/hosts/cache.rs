//! Keeps the hints for RSA in the user's cache folder, one small file for each key and each signature.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use crate::Hints;

/// Far more than a hint has. Anything larger, or no plain file, is not read.
const LARGEST_HINT: u64 = 4096;

struct Folder(PathBuf);

/// `None` for a user without a home.
pub fn hints() -> Option<Arc<dyn Hints>> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named.or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(Arc::new(Folder(cache.join("certwire/rsa"))))
}

impl Hints for Folder {
    fn get(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.0.join(name);
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_HINT)?;
        fs::read(path).ok()
    }

    fn put(&self, name: &str, hint: &[u8]) {
        // Renamed into place, so that two runs do not mix their bytes and no link is followed.
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.0)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(hint)?;
            Ok(file.persist(self.0.join(name)).map(drop)?)
        };
        let _ = write();
    }
}
