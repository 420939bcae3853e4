//! Secret volumes, laid out and updated as the kubelet does it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;

use crate::unique;

/// Makes `folder` hold `files`, all at once: each is a link through `..data`, which is swapped.
pub fn project_files<N: AsRef<Path>, C: AsRef<[u8]>>(
    folder: &Path,
    files: impl IntoIterator<Item = (N, C)>,
) -> Result<()> {
    let version = format!("..{}", unique("version"));
    fs::create_dir(folder.join(&version))?;
    for (name, contents) in files {
        fs::write(folder.join(&version).join(&name), contents)?;
        if !folder.join(&name).is_symlink() {
            symlink(Path::new("..data").join(&name), folder.join(&name))?;
        }
    }
    let previous = fs::read_link(folder.join("..data"));
    symlink(&version, folder.join("..data_tmp"))?;
    fs::rename(folder.join("..data_tmp"), folder.join("..data"))?;
    if let Ok(previous) = previous {
        fs::remove_dir_all(folder.join(previous))?;
    }
    Ok(())
}
