//! Email, calendar, speech, images and desktop control.
