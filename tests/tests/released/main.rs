//! What the release offered still works. The files in `data` list it: add to them at a release, and
//! never take away.
#![cfg(test)]

mod charts;
mod dry_run;
mod flags;
mod pods;
mod routes;
mod secrets;
mod upgrade;
