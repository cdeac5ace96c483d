//! Helpers for the tests of inner parts, in `src/`, and for those in `tests/users`.

#![allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "each of the two uses a part"
)]

pub mod backend;
pub mod child;
pub mod colours;
pub mod folder;
pub mod memory;
pub mod nvds;
pub mod rig;
pub mod shell;
pub mod stand_in;

/// So many cases of a property, the same in every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
