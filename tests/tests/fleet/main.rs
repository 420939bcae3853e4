//! Fleets, on a hub that has only the chart, and whose programs have only the chart's rights.
#![cfg(test)]

mod admission;
mod applications;
mod liveness;
mod removal;
mod rollout;
mod scene;
mod seeded;
