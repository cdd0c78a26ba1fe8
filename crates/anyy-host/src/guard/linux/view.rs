//! Mounting a copy-on-write view over the workspace, in a mount namespace that only the command sees.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

/// The names are entries of the staging directory. Being relative, they need no escaping.
const OPTIONS: &CStr = c"lowerdir=lower,upperdir=upper,workdir=work,userxattr,volatile";

pub(super) struct View {
    stage: CString,
    workspace: CString,
    user_map: String,
    group_map: String,
}

impl View {
    /// Lays out `stage`, whose `upper` directory will hold all that the command changes.
    pub(super) fn new(stage: &Path, workspace: &Path) -> io::Result<Self> {
        std::os::unix::fs::symlink(workspace, stage.join("lower"))?;
        std::fs::create_dir(stage.join("work"))?;
        std::fs::create_dir(stage.join("upper"))?;
        // The view's root takes its mode from here.
        std::fs::set_permissions(stage.join("upper"), workspace.metadata()?.permissions())?;
        Ok(Self {
            stage: CString::new(stage.as_os_str().as_bytes())?,
            workspace: CString::new(workspace.as_os_str().as_bytes())?,
            user_map: format!("{0} {0} 1", geteuid().as_raw()),
            group_map: format!("{0} {0} 1", getegid().as_raw()),
        })
    }

    /// Moves the calling process into the view, and returns its root. Allocates nothing.
    pub(super) fn enter(&self) -> io::Result<OwnedFd> {
        // Root needs no user namespace, and without one sees files' real owners.
        // SAFETY: neither call unshares the table of open files.
        if unsafe { unshare_unsafe(UnshareFlags::NEWNS) }.is_err() {
            unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?;
            write(c"/proc/self/setgroups", "deny")?;
            write(c"/proc/self/uid_map", &self.user_map)?;
            write(c"/proc/self/gid_map", &self.group_map)?;
        }
        // Or the view would also appear in the namespace that this one was copied from.
        mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        rustix::process::chdir(self.stage.as_c_str())?;
        mount(c"overlay", self.workspace.as_c_str(), c"overlay", MountFlags::empty(), OPTIONS)?;
        rustix::process::chdir(self.workspace.as_c_str())?;
        Ok(rustix::fs::open(c".", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
    }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    rustix::io::write(rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes())?;
    Ok(())
}
