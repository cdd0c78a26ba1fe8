//! A confined command's sockets.
//!
//! Below `network` it can have no socket that sends without connecting first, and it can connect only to itself. With
//! `network` it still cannot reach the gateway, nor the local sockets of other programs: through Docker's, the session
//! bus or a terminal multiplexer's it could run anything. The supervisor connects and binds with its own copy of the
//! address.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyy_policy::Access;
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM};
use rustix::fs::{FileType, OFlags};
use rustix::io::{Errno, Result};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use super::call::{Call, DONE, Outcome, Reply};
use super::checked;
use super::names::entry_now;
use super::resolve::{handle, resolve};
use super::supervisor::{Channel, Supervisor};
use super::zones::Zone;
use crate::guard::ports;
use crate::guard::scratch::NAMES;

/// Caches of users and hosts. The C library tries them by itself, and does without.
const NAME_SERVICES: [&str; 6] =
    ["/var/run/nscd", "/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/var/lib/sss", "/run/avahi-daemon"];

/// The room for a path in a `sockaddr_un`.
const LONGEST_PATH: usize = 107;

enum Address<'a> {
    Internet(SocketAddr),
    Path(&'a Path),
    Abstract(&'a [u8]),
    /// Netlink's, none at all, or one that the kernel will refuse.
    Other,
}

impl<'a> Address<'a> {
    fn parse(bytes: &'a [u8]) -> Self {
        let Some((family, rest)) = bytes.split_first_chunk() else { return Self::Other };
        let internet =
            |port: &[u8; 2], ip: IpAddr| Self::Internet((ip.to_canonical(), u16::from_be_bytes(*port)).into());
        match (i32::from(u16::from_ne_bytes(*family)), rest, rest.split_first_chunk()) {
            (AF_UNIX, [0, name @ ..], _) => Self::Abstract(name),
            (AF_UNIX, [_, ..], _) => {
                Self::Path(OsStr::from_bytes(rest.split(|&byte| byte == 0).next().unwrap_or(rest)).as_ref())
            }
            (AF_INET, _, Some((port, rest))) => {
                rest.first_chunk::<4>().map_or(Self::Other, |ip| internet(port, (*ip).into()))
            }
            (AF_INET6, _, Some((port, [_, _, _, _, rest @ ..]))) => {
                rest.first_chunk::<16>().map_or(Self::Other, |ip| internet(port, (*ip).into()))
            }
            _ => Self::Other,
        }
    }
}

impl Supervisor {
    pub(super) fn socket(&mut self, call: &Call) -> Outcome {
        let (family, kind, protocol) = (call.int(0), call.int(1) & 0xF, call.int(2));
        match (family, kind, protocol) {
            (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, _) => Ok(Reply::Continue),
            // A datagram names its receiver in memory, out of the filter's sight. This kind keeps messages apart too.
            (AF_UNIX, SOCK_DGRAM, _) => {
                let socket = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags_of(call), None)?;
                give(call, socket).map(Reply::Value)
            }
            (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP) => Ok(Reply::Continue),
            // Programs make one of these just to learn whether there is IPv6.
            (AF_INET6, SOCK_DGRAM, _) if self.access < Access::Network => Err(Errno::AFNOSUPPORT),
            (AF_INET | AF_INET6, SOCK_DGRAM, _) => {
                self.require(Access::Network, || "use the network".into()).map(|()| Reply::Continue)
            }
            (AF_INET | AF_INET6, SOCK_STREAM, _) => Err(Errno::PROTONOSUPPORT),
            // Without capabilities, these only read.
            (AF_NETLINK, _, libc::NETLINK_ROUTE | libc::NETLINK_SOCK_DIAG) => Ok(Reply::Continue),
            (AF_NETLINK, ..) => Err(Errno::PROTONOSUPPORT),
            _ => self.refuse("open a raw or unusual socket"),
        }
    }

    pub(super) fn socket_pair(&mut self, call: &Call) -> Outcome {
        match (call.int(0), call.int(1) & 0xF) {
            (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET) => Ok(Reply::Continue),
            (AF_UNIX, SOCK_DGRAM) => {
                let (one, other) = net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags_of(call), None)?;
                let numbers = [give(call, one)?, give(call, other)?].map(|number| (number as i32).to_ne_bytes());
                call.store(call.args[3], numbers.as_flattened()).map(|()| DONE)
            }
            _ => Err(Errno::OPNOTSUPP),
        }
    }

    pub(super) fn connect(&mut self, call: &Call) -> Outcome {
        let mut address = self.address(call)?;
        let mut keep_open = None;
        match Address::parse(&address) {
            Address::Internet(peer) => {
                if is_gateway(peer) {
                    return self.refuse("connect to Anyy's own gateway");
                }
                self.require(Access::Network, || format!("connect to {peer}"))?;
                self.findings.used_network = true;
            }
            Address::Path(path) if NAME_SERVICES.iter().any(|service| path.starts_with(service)) => {
                return Err(Errno::NOENT);
            }
            Address::Path(path) => {
                let place = resolve(call, self.tag, libc::AT_FDCWD, path.as_os_str().as_bytes(), true)?;
                let found = place.existing()?;
                if found.kind() != FileType::Socket {
                    return Err(Errno::CONNREFUSED);
                }
                if !self.own.contains(&Channel::File(found.id())) {
                    // A project's own server is like one on a local port.
                    let in_project = matches!(self.zone(&place.path), Zone::Workspace | Zone::Scratch);
                    let attempt = format!("connect to {}", self.show(&place.path));
                    self.require(if in_project { Access::Network } else { Access::Full }, || attempt)?;
                }
                address = unix_address(&found.handle());
                keep_open = Some(place);
            }
            Address::Abstract(name) if !self.own.contains(&Channel::AbstractSocket(name.into())) => {
                return self.refuse("connect to another program's socket");
            }
            Address::Abstract(_) | Address::Other => {}
        }
        let socket = self.seen(call.borrow(call.int(0)))?;
        let blocks = !rustix::fs::fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        let connect = move |call: &Call| {
            let _target = keep_open;
            // SAFETY: the pointer and the length are those of `address`.
            let result =
                || checked(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) });
            loop {
                match result() {
                    Err(Errno::INTR) if call.is_waiting() => {}
                    other => return other.map(Reply::Value),
                }
            }
        };
        if blocks { Ok(Reply::Later(Box::new(connect))) } else { connect(call) }
    }

    pub(super) fn bind(&mut self, call: &Call) -> Outcome {
        let address = self.address(call)?;
        match Address::parse(&address) {
            // A port of the kernel's choosing is nobody's loss. Listening on it is judged by itself.
            Address::Internet(local) if local.port() != 0 => {
                self.require(Access::Network, || format!("listen on {local}"))?;
                if local.port() < 1024 {
                    return self.refuse(format!("listen on {local}"));
                }
            }
            Address::Path(path) => return self.bind_path(call, path),
            Address::Abstract(_) => self.require(Access::Network, || "listen on a socket".into())?,
            Address::Internet(_) | Address::Other => {}
        }
        let socket = match call.borrow(call.int(0)) {
            // Where sockets cannot be borrowed, a probe for IPv6 is no reason to ask, and netlink binds by itself.
            Err(Errno::PERM) if address.starts_with(&(AF_NETLINK as u16).to_ne_bytes()) => return Ok(DONE),
            Err(Errno::PERM) if address.starts_with(&(AF_INET6 as u16).to_ne_bytes()) => {
                return Err(Errno::ADDRNOTAVAIL);
            }
            other => self.seen(other)?,
        };
        bind(&socket, &address)?;
        if let Address::Abstract(name) = Address::parse(&address) {
            self.own.insert(Channel::AbstractSocket(name.into()));
        }
        Ok(DONE)
    }

    fn bind_path(&mut self, call: &Call, path: &Path) -> Outcome {
        let place = resolve(call, self.tag, libc::AT_FDCWD, path.as_os_str().as_bytes(), false)?;
        let (directory, name) = place.vacant().map_err(|_| Errno::ADDRINUSE)?;
        let zone = self.permit("create", &place)?;
        self.unfaithful(zone, "creates a socket");
        let socket = self.seen(call.borrow(call.int(0)))?;
        let _names = NAMES.lock();
        // Programs ask a socket for its name and pass that on, so it gets its real path where that is possible.
        let still_there =
            place.path.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent));
        let usable = still_there && !self.is_view(zone) && place.path.as_os_str().len() <= LONGEST_PATH;
        bind(&socket, &unix_address(&if usable { place.path.clone() } else { handle(directory).join(name) }))?;
        self.own.insert(Channel::File(entry_now(directory, name)?.id()));
        Ok(DONE)
    }

    pub(super) fn listen(&mut self, call: &Call) -> Outcome {
        // While we hold the command's socket, it must not be taken for one of the gateway's.
        let _names = NAMES.lock();
        let socket = self.seen(call.borrow(call.int(0)))?;
        if net::sockopt::socket_domain(&socket)? != AddressFamily::UNIX {
            self.require(Access::Network, || "listen on a port".into())?;
        }
        net::listen(&socket, call.int(1)).map(|()| DONE)
    }

    /// A copy of the address in the call's second and third arguments.
    fn address(&mut self, call: &Call) -> Result<Vec<u8>> {
        let length = usize::try_from(call.int(2)).ok().filter(|&length| length <= size_of::<libc::sockaddr_storage>());
        self.seen(call.bytes(call.args[1], length.ok_or(Errno::INVAL)?))
    }
}

fn flags_of(call: &Call) -> SocketFlags {
    SocketFlags::from_bits_retain((call.int(1) & libc::SOCK_NONBLOCK) as u32) | SocketFlags::CLOEXEC
}

fn give(call: &Call, socket: OwnedFd) -> Result<i64> {
    call.give(socket, call.int(1) & libc::SOCK_CLOEXEC != 0)
}

fn unix_address(path: &Path) -> Vec<u8> {
    [&(AF_UNIX as u16).to_ne_bytes(), path.as_os_str().as_bytes(), &[0]].concat()
}

fn bind(socket: &OwnedFd, address: &[u8]) -> Result<()> {
    // SAFETY: the pointer and the length are those of `address`.
    checked(unsafe { libc::bind(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) }).map(drop)
}

fn is_gateway(peer: SocketAddr) -> bool {
    let _names = NAMES.lock();
    // Only this machine's own addresses can be bound.
    let is_remote = || UdpSocket::bind((peer.ip(), 0)).is_err_and(|error| error.kind() == ErrorKind::AddrNotAvailable);
    !ports::own().is_ok_and(|own| !own.contains(&peer.port())) && !is_remote()
}
