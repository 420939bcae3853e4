//! On folders, with files for devices. GNU find and cmp are the judges.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::fs::XattrFlags;
use tempfile::TempDir;

use super::*;

const MIB: u64 = 1 << 20;

fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn folders() -> (TempDir, PathBuf, PathBuf) {
    let root = TempDir::new().unwrap();
    shell(root.path(), "mkdir from to");
    let [from, to] = ["from", "to"].map(|name| root.path().join(name));
    (root, from, to)
}

fn listing(folder: &Path) -> String {
    let entries = "find . -path ./lost+found -prune -o -type d -printf '%p %m %U:%G %T@\\n' -o -printf '%p %y %m %U:%G %n %s %T@ %l\\n'";
    shell(
        folder,
        &format!(
            "{entries} | sort; find . -path ./lost+found -prune -o -type f -exec cksum {{}} + | sort"
        ),
    )
}

/// 64 MiB, with data only at 5 MiB and at 40.
fn sparse(path: &Path) {
    let file = File::create(path).unwrap();
    file.set_len(64 * MIB).unwrap();
    for at in [5 * MIB + 3, 40 * MIB] {
        file.write_all_at(&[7; 10_000], at).unwrap();
    }
}

fn allocated(path: &Path) -> u64 {
    fs::metadata(path).unwrap().blocks() * 512
}

fn failure(from: &Path, to: &Path) -> String {
    format!("{:#}", run(from, to, false).unwrap_err())
}

#[test]
fn a_filesystem_keeps_its_owners_modes_times_links_and_attributes() {
    let (_root, from, to) = folders();
    shell(&from, "mkdir -p a/b/lost+found empty many lost+found; echo 1 >a/one; echo 2 >lost+found/own; : >nothing
        ln a/one a/b/same; ln a/one third; ln -s /no/where dangling; ln -s a folder; mkfifo pipe; seq 700000 >large; truncate -s 9000 small-hole
        (cd many; seq 1200 | xargs touch)
        [ $(id -u) != 0 ] || { chown -h 12:34 a/one dangling a/b .; mknod null c 1 3; }
        chmod 6755 a/one; chmod 1777 empty; chmod 2750 .; touch -h -d '2001-02-03 04:05:06.789' a/one dangling a/b");
    fs::write(from.join(OsStr::from_bytes(b"odd\n\xff name")), "3").unwrap();
    for path in ["a/one", "a", "."] {
        rustix::fs::setxattr(
            from.join(path),
            "user.note",
            path.repeat(100).as_bytes(),
            XattrFlags::empty(),
        )
        .unwrap();
    }
    let before = listing(&from);

    run(&from, &to, false).unwrap();
    assert_eq!(listing(&to), before);
    assert_eq!(listing(&from), before);
    assert!(!to.join("lost+found").exists() && to.join("a/b/lost+found").exists());
    for path in ["a/one", "a", "."] {
        let mut note = [0; 500];
        let length = rustix::fs::getxattr(to.join(path), "user.note", &mut note).unwrap();
        assert_eq!(&note[..length], path.repeat(100).as_bytes());
    }
}

#[test]
fn it_starts_clean_after_a_crash_and_follows_no_link_that_was_left() {
    let (root, from, to) = folders();
    shell(
        root.path(),
        "mkdir from/a kept to/lost+found to/stale; echo new >from/a/file; echo kept >kept/file
        ln -s ../kept to/a; echo half >to/stale/file",
    );
    rustix::fs::setxattr(&to, "user.stale", b"1", XattrFlags::empty()).unwrap();
    run(&from, &to, false).unwrap();
    assert_eq!(listing(&to), listing(&from));
    assert_eq!(shell(root.path(), "cat kept/file; ls to"), "kept\na\nlost+found\n");
    assert!(rustix::fs::getxattr(&to, "user.stale", &mut [0; 4]).is_err());
}

#[test]
fn files_keep_their_holes_unless_they_are_preallocated() {
    let (root, from, to) = folders();
    sparse(&from.join(IMAGE));
    for (source, preallocate) in
        [(&from, false), (&from, true), (&from.join(IMAGE), false), (&from.join(IMAGE), true)]
    {
        run(source, &to, preallocate).unwrap();
        shell(root.path(), "cmp from/disk.img to/disk.img");
        let used = allocated(&to.join(IMAGE));
        assert!(if preallocate { used >= 64 * MIB } else { used < MIB }, "{source:?}: {used}");
    }
}

#[test]
fn a_device_gets_its_zeros_written() {
    let (root, from, _) = folders();
    sparse(&from.join(IMAGE));
    for source in [from.join(IMAGE), from] {
        let device = root.path().join("device");
        fs::write(&device, vec![1; 65 * MIB as usize]).unwrap();
        run(&source, &device, false).unwrap();
        shell(root.path(), "cmp -n 67108864 from/disk.img device");
    }
}

#[test]
fn what_does_not_fit_is_refused_with_both_sizes() {
    let (root, from, to) = folders();
    let (large, small) = (from.join(IMAGE), root.path().join("small"));
    sparse(&large);
    fs::write(&small, "1234").unwrap();
    assert_eq!(
        failure(&from, &small),
        "the source has 67108864 bytes, and the target device only 4"
    );

    let space = rustix::fs::statvfs(&to).unwrap();
    let whole = space.f_blocks * space.f_frsize;
    File::create(&large).unwrap().set_len(whole).unwrap();
    let error = failure(&large, &to);
    assert!(
        error.contains(&format!("has {whole} bytes, and the target filesystem has room for only")),
        "{error}"
    );
    assert!(!to.join(IMAGE).exists());

    assert!(failure(&to, &small).contains("disk.img\": No such file"));
}

#[test]
fn a_full_disk_is_an_error() {
    let (_root, from, _) = folders();
    sparse(&from.join(IMAGE));
    let (image, progress) = (File::open(from.join(IMAGE)).unwrap(), Progress::default());
    let full = File::options().write(true).open("/dev/full").unwrap();
    for holes in [Holes::Keep, Holes::Fill] {
        let error = Contents::new(holes, &progress).copy(&image, &full, 64 * MIB).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }
}

#[test]
fn volumes_that_overlap_are_refused_before_anything_is_deleted() {
    let (root, from, _) = folders();
    shell(&from, "mkdir inner; echo 1 >inner/file; ln -s from ../alias");
    let (before, inner) = (listing(&from), from.join("inner"));
    assert!(failure(&from, &root.path().join("alias")).contains("the same"));
    for (source, target) in [
        (&from, &inner),
        (&inner, &from),
        (&inner.join("file"), &from),
        (&from, &inner.join("file")),
    ] {
        assert!(failure(source, target).contains("one volume holds the other"));
    }
    assert_eq!(listing(&from), before);
}

#[test]
fn a_change_to_the_source_shows_but_a_new_ctime_does_not() {
    let (_root, from, to) = folders();
    shell(&from, "mkdir a; echo 1 >a/file; chmod 644 a/file; touch -d 2001-01-01 a/file");
    let look = || survey(&from, Inode::of(&fs::metadata(&to).unwrap())).unwrap();
    let mut before = look();
    shell(&from, "chmod 644 a/file");
    assert_eq!(look(), before);
    for change in ["echo 2 >a/file", "chmod 600 a/file", "mv a b", ": >new", "rm new"] {
        shell(&from, change);
        assert_ne!(std::mem::replace(&mut before, look()), before, "{change}");
    }
}

#[test]
fn progress_counts_every_byte_and_name_once() {
    let (_root, from, to) = folders();
    sparse(&from.join("a"));
    shell(&from, "ln a b; mkdir c; seq 1000 >c/d");
    let progress = Progress::default();
    copy(&from, &to, Holes::Keep, &progress).unwrap();
    progress.expect(2 * survey(&from, Inode::of(&fs::metadata(&to).unwrap())).unwrap().weight);
    assert_eq!(progress.percent(), 50.0);
}

#[test]
fn an_image_must_be_a_regular_file() {
    for make in ["ln -s ../device from/disk.img", "mkfifo from/disk.img"] {
        let (root, from, _) = folders();
        shell(root.path(), &format!("echo 1 >device; {make}"));
        assert!(failure(&from, &root.path().join("device")).ends_with("is no regular file"));
    }
}

#[test]
fn a_path_that_is_too_long_leaves_room_for_its_cause() {
    let (_root, from, to) = folders();
    shell(&from, &format!("mkdir -p {}", format!("{}/", "x".repeat(200)).repeat(21)));
    let error = failure(&from, &to);
    assert!(error.len() < 400 && error.contains("File name too long"), "{error}");
}
