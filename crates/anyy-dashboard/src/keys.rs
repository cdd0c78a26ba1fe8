//! One-time codes, and the keys of signed-in browsers.
//!
//! Both live only in memory. Whatever takes over the port after the gateway has left can read a browser's key, and
//! by then it opens nothing.

use anyhow::Result;
use parking_lot::Mutex;

/// The most codes, and the most keys, at one time. One more ends the oldest.
const CAPACITY: usize = 100;

#[derive(Default)]
pub(crate) struct Keys {
    pub codes: Secrets,
    pub browsers: Secrets,
}

/// Hashes, which compare in constant time, each with the time at which it expires.
#[derive(Default)]
pub(crate) struct Secrets(Mutex<Vec<(blake3::Hash, i64)>>);

impl Secrets {
    pub fn issue(&self, expires_at: i64) -> Result<String> {
        let mut bytes = [0; 20];
        getrandom::fill(&mut bytes)?;
        let secret = hex::encode(bytes);
        let mut issued = self.0.lock();
        if issued.len() == CAPACITY {
            issued.remove(0);
        }
        issued.push((blake3::hash(secret.as_bytes()), expires_at));
        Ok(secret)
    }

    pub fn holds(&self, secret: &str, now: i64) -> bool {
        let hash = blake3::hash(secret.as_bytes());
        self.0.lock().iter().any(|(issued, expires_at)| *issued == hash && now < *expires_at)
    }

    /// Ends a secret, and says whether it still held.
    pub fn take(&self, secret: &str, now: i64) -> bool {
        let hash = blake3::hash(secret.as_bytes());
        self.0.lock().extract_if(.., |(issued, _)| *issued == hash).any(|(_, expires_at)| now < expires_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_ends_with_time_with_use_or_when_crowded_out() {
        let secrets = Secrets::default();
        let [used, oldest] = [(); 2].map(|()| secrets.issue(10).unwrap());
        assert!(secrets.holds(&used, 9) && !secrets.holds(&used, 10) && !secrets.holds("", 0));
        assert!(secrets.take(&used, 9) && !secrets.take(&used, 9));

        let newer: Vec<_> = (0..CAPACITY).map(|_| secrets.issue(10).unwrap()).collect();
        assert!(!secrets.holds(&oldest, 0));
        assert!(newer.iter().all(|secret| secrets.holds(secret, 0)));
        assert!(!secrets.take(&newer[0], 10));
    }
}
