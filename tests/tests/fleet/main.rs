//! Fleets, on a hub that has only the chart, and whose programs have only the chart's rights.
#![cfg(test)]

mod admission;
mod applications;
mod beside_ocm;
mod counts;
mod liveness;
mod removal;
mod rollout;
mod scene;
mod seeded;
