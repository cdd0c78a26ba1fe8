//! `anyy import`, on profiles that the tests write and on those that the real programs make.

mod hermes;
mod openclaw;
mod plan;
mod real;
mod support;
