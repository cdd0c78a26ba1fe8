//! What makes Anyy safe to leave running: crashes, hostile text, failing disks, and stored data.

mod backup;
mod disks;
mod docs;
mod formats;
mod injection;
mod limits;
mod soak;
