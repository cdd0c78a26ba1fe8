//! The wall clock, which tests can replace with one that moves only when told.

use anyhow::{Context, Result};
use jiff::Timestamp;
use tokio::sync::watch;

use crate::{Runtime, invalid};

/// Set to an RFC 3339 time, this stops the gateway's clock there. The `clock.set` method then moves it.
const VARIABLE: &str = "ANYY_CLOCK";

pub(crate) struct Clock(Option<watch::Sender<Timestamp>>);

impl Clock {
    pub fn from_environment() -> Result<Self> {
        let fixed = std::env::var(VARIABLE).ok().map(|text| text.parse()).transpose();
        Ok(Self(fixed.with_context(|| format!("{VARIABLE} is not an RFC 3339 time"))?.map(watch::Sender::new)))
    }

    pub fn set(&self, now: Timestamp) -> Result<()> {
        self.0
            .as_ref()
            .ok_or_else(|| invalid(format!("the gateway was not started with {VARIABLE}")))?
            .send_replace(now);
        Ok(())
    }
}

impl Runtime {
    /// The time in whole milliseconds, so that it comes back from the database the same.
    pub fn now(&self) -> Timestamp {
        let exact = self.0.clock.0.as_ref().map_or_else(Timestamp::now, |fixed| *fixed.borrow());
        Timestamp::from_millisecond(exact.as_millisecond()).unwrap_or(exact)
    }

    /// The time as the database keeps it.
    pub fn now_ms(&self) -> i64 {
        self.now().as_millisecond()
    }

    /// Waits until the wall clock reaches `time`, also if the machine sleeps or its clock is set meanwhile.
    pub async fn sleep_until(&self, time: Timestamp) -> Result<()> {
        if let Some(fixed) = &self.0.clock.0 {
            fixed.subscribe().wait_for(|now| *now >= time).await?;
        }
        while self.0.clock.0.is_none() && Timestamp::now() < time {
            anyy_host::timer::wait_until(time.try_into()?).await?;
        }
        Ok(())
    }
}
