//! Add-ons on a real hub that has the chart with add-ons on, and real agents.
#![cfg(test)]

mod conversion;
mod deploying;
mod example;
mod fleet;
mod health;
mod hooks;
mod isolation;
mod lagging;
mod moving;
mod registration;
mod restoring;
mod templated;
