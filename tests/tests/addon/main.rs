//! Add-ons on a real hub that has the chart with add-ons on, and real agents.
#![cfg(test)]

mod addon_template;
mod applications;
mod commands;
mod conversion;
mod deploying;
mod example;
mod fleet;
mod halves;
mod health;
mod hooks;
mod isolation;
mod lagging;
mod moving;
mod options;
mod registration;
mod restoring;
mod rollout;
mod templated;
