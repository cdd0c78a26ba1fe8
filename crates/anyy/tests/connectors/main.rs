//! Email, calendar, speech, images and desktop control, through the binary.

mod calendar_change;
mod calendar_read;
mod desktop;
mod email_read;
mod email_send;
mod media;
mod services;
mod setup;
mod support;
mod visibility;
