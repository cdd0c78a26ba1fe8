//! The dashboard: its guards by hand-made requests, and its pages in Chromium.

mod access;
mod browser;
mod chat;
mod governance;
mod http;
mod markdown;
mod pages;
