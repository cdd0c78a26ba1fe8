//! The ports on which the gateway listens, which no confined command may reach.
#![allow(unsafe_code)]

use std::io;
use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

/// Asks the kernel, so that it covers every port that any part of this process has opened.
pub(super) fn own() -> io::Result<Vec<u16>> {
    let port_of = |fd: i32| {
        // SAFETY: the descriptor is only asked about, so it does no harm if it has been closed or reused.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        #[cfg(target_os = "linux")]
        let listens = rustix::net::sockopt::socket_acceptconn(fd) == Ok(true);
        #[cfg(not(target_os = "linux"))]
        let listens = rustix::net::getpeername(fd).is_err();
        let name = listens.then(|| rustix::net::getsockname(fd).ok())??;
        SocketAddr::try_from(name).ok().map(|address| address.port()).filter(|&port| port != 0)
    };
    let open = std::fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" })?;
    Ok(open.filter_map(|entry| port_of(entry.ok()?.file_name().to_str()?.parse().ok()?)).collect())
}
